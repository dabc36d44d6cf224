"""One recording of three joints, in every format that has vectors."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import adr
from adr.core.measurements import LogFiles
from adr.logs.identity import reading_digest
from adr.sysid.reading import read_logs

from support.sample_log import chain_urdf, read, read_segments

JOINTS = ["hip", "knee", "ankle"]
TIME = np.arange(20) / 100
Q, U = np.round(np.sin(np.outer(TIME, [3, 5, 7]) + 1), 6), np.round(np.outer(TIME, [1, -2, 3]), 6)
VECTORS = {"q": "*.position", "u": "*.command"}
LISTS = pd.DataFrame({"time": TIME, "q": Q.tolist(), "u": U.tolist()})
SHUFFLE = [2, 0, 1]
NAMES = [JOINTS[index] for index in SHUFFLE]
NAMED = pd.DataFrame(
    np.c_[TIME, Q, U],
    columns=["time", *(f"{joint}.{name}" for name in ("position", "command") for joint in JOINTS)],
)


@pytest.fixture
def leg(make_config, tmp_path):
    (tmp_path / "leg.urdf").write_text(chain_urdf(JOINTS))
    return make_config(robot={"urdf": "leg.urdf"})


def saved(save, *arguments, **arrays):
    save(file := io.BytesIO(), *arguments, **arrays)
    return file.getvalue()


def rows(header, row):
    return "\n".join(
        [*[header] * bool(header), *(row(*cells) for cells in zip(TIME, Q, U, strict=True))]
    )


def joined(values, mark=","):
    return mark.join(map(str, values))


def echo(time, q, u):
    stamp = f"{1_700_000_000},{round(time * 1e9)},base"
    return f"{stamp},{joined(NAMES)},{joined(q[SHUFFLE])},,{joined(u[SHUFFLE])}"


BY_NUMBER = {"1": "time", "2-4": "*.position", "5-7": "*.command"}
LONG = pd.DataFrame(
    [
        (time, JOINTS[joint], joint + 1, q[joint], u[joint])
        for time, q, u in zip(TIME, Q, U, strict=True)
        for joint in SHUFFLE
    ],
    columns=["time", "joint", "motor_id", "position", "command"],
)
FORMS = {
    "a row for each joint": (LONG.to_csv(index=False), {}),
    "a row for each joint, as JSON": (LONG.to_json(orient="records"), {}),
    "a row for each numbered motor": (
        LONG.drop(columns="joint").to_csv(header=["stamp_s", "motor_id", "q", "u"], index=False),
        {"stamp_s": "time", **VECTORS},
    ),
    "the joint that is excited": (NAMED.assign(joint=JOINTS[:2] * 10).to_csv(), {}),
    "pandas durations": (
        NAMED.assign(time=pd.to_timedelta(TIME + 59.9, "s").round("ms")).to_json(date_format="iso"),
        {},
    ),
    "lists in cells": (LISTS.to_csv(), VECTORS),
    "lists, semicolons": (LISTS.to_csv(sep=";", index=False), VECTORS),
    "lists without quotes": (
        rows("time,q,u", lambda t, q, u: f"{t},{q.tolist()},{u.tolist()}"),
        VECTORS,
    ),
    "printed arrays": (rows("time,q,u", lambda t, q, u: f"{t},{q},{u}"), VECTORS),
    "printed scalars": (rows("time,q,u", lambda t, q, u: f'{t},"{list(q)}","{tuple(u)}"'), VECTORS),
    "lists in degrees": (
        rows("time,q (deg),u", lambda t, q, u: f'{t},"{np.degrees(q).tolist()}","{u.tolist()}"'),
        VECTORS,
    ),
    "numbered columns": (
        NAMED.to_csv(header=["t", "q1", "q2", "q3", "u_0", "u_1", "u_2"], index=False),
        VECTORS,
    ),
    "columns by joint": (
        NAMED.rename(columns=lambda name: name.replace(".position", "_pos")).to_csv(),
        {"*_pos": "*.position"},
    ),
    "no header": (NAMED.to_csv(header=False, index=False), BY_NUMBER),
    "no header, decimal commas": (
        NAMED.to_csv(header=False, index=False, sep=";", decimal=","),
        BY_NUMBER,
    ),
    "no header, lists": (
        LISTS.to_csv(header=False, index=False),
        {"1": "time", "2": "*.position", "3": "*.command"},
    ),
    "savetxt": (saved(np.savetxt, NAMED.to_numpy()), BY_NUMBER),
    "ros2 topic echo": (rows("", echo), {"effort": "*.command"}),
    "rostopic echo": (
        rows(
            "%time,"
            + joined(
                f"field.{name}{i}" for name in ("name", "position", "effort") for i in range(3)
            ),
            lambda t, q, u: joined([t, *NAMES, *q[SHUFFLE], *u[SHUFFLE]]),
        ),
        {"field.position": "*.position", "field.effort": "*.command"},
    ),
    **{
        f"pandas {orient}": (NAMED.to_json(orient=orient), {})
        for orient in ("columns", "index", "split", "records", "table")
    },
    "pandas values": (NAMED.to_json(orient="values"), BY_NUMBER),
    "pandas by time": (NAMED.set_index("time").to_json(), {}),
    "pandas lists": (LISTS.to_json(), VECTORS),
    "JSON with names": (
        json.dumps(
            {
                "joint_names": NAMES,
                "t": TIME.tolist(),
                "q": Q[:, SHUFFLE].tolist(),
                "u": U[:, SHUFFLE].tolist(),
            }
        ),
        VECTORS,
    ),
    "npz": (saved(np.savez, t=TIME, q=Q, u=U, notes=np.array([{}])), VECTORS),
    "npz with names": (
        saved(np.savez_compressed, t=TIME, q=Q[:, SHUFFLE], u=U[:, SHUFFLE], joint_names=NAMES),
        VECTORS,
    ),
    "npz with other names": (
        saved(np.savez, body_names=NAMES, robot_name="leg", t=TIME, q=Q, u=U),
        VECTORS,
    ),
    "JSON with names for each part": (
        json.dumps(
            {
                "state": {"t": TIME.tolist(), "name": NAMES, "q": Q[:, SHUFFLE].tolist()},
                "cmd": {"t": TIME.tolist(), "name": JOINTS, "u": U.tolist()},
            }
        ),
        {"state.t": "time", "cmd.t": "time", "state.q": "*.position", "cmd.u": "*.command"},
    ),
    "npz by columns": (saved(np.savez, t=TIME, q=Q.T, u=U.T), VECTORS),
    "npy": (saved(np.save, NAMED.to_numpy()), BY_NUMBER),
    "npy of records": (saved(np.save, NAMED.to_records(index=False)), {}),
    "mat": (saved(savemat, {"t": TIME, "q": Q, "u": U, "robot": "leg"}), VECTORS),
    "mat with a struct": (
        saved(savemat, {"log": {"t": TIME[:, None], "q": Q.T, "u": U}}, do_compression=True),
        {"log.t": "time", "log.q": "*.position", "log.u": "*.command"},
    ),
    "Parquet": (NAMED.to_parquet(), {}),
    "Parquet with lists and dates": (
        LISTS.assign(time=pd.to_datetime(1.7e9 + TIME, unit="s", utc=True)).to_parquet(),
        VECTORS,
    ),
}


@pytest.mark.parametrize(("content", "columns"), FORMS.values(), ids=FORMS)
def test_every_form_reads_as_the_same_log(leg, content, columns):
    log = read(content, columns=columns, config=leg)
    assert log.time == pytest.approx(TIME, abs=1e-6)
    assert np.c_[log.position, log.command] == pytest.approx(np.c_[Q, U])
    assert reading_digest([log]) == reading_digest([read(NAMED.to_csv(), config=leg)])


@pytest.mark.parametrize("given", ["", "data/chunk-000/file-000.parquet"])
def test_a_lerobot_data_set_has_episodes_and_names_its_joints(leg, tmp_path, given):
    root = tmp_path / "set"
    for folder in ("meta", "data/chunk-000"):
        (root / folder).mkdir(parents=True)
    names = [f"{name}.pos" for name in NAMES] + ["gripper.pos"]
    features = {"action": {"names": names}, "observation.state": {"names": {"motors": names}}}
    (root / "meta/info.json").write_text(json.dumps({"features": features}))
    episodes = [
        {
            "action": np.c_[U[:, SHUFFLE], TIME].tolist(),
            "observation.state": np.c_[sign * Q[:, SHUFFLE], TIME].tolist(),
            "timestamp": np.float32(TIME),
            "episode_index": index,
        }
        for index, sign in enumerate((1, -1))
    ]
    pd.concat(map(pd.DataFrame, episodes)).to_parquet(root / "data/chunk-000/file-000.parquet")
    first, second = read_logs(leg, LogFiles.read(root / given))
    assert np.c_[first.position, -second.position, second.command] == pytest.approx(np.c_[Q, Q, U])


def test_a_vector_counts_from_the_base_if_the_urdf_lists_the_tip_first(make_config, tmp_path):
    (tmp_path / "leg.urdf").write_text(chain_urdf(JOINTS, slice(None, None, -1)))
    log = read(LISTS.to_csv(), columns=VECTORS, config=make_config(robot={"urdf": "leg.urdf"}))
    assert log.signals["hip.position"].values == pytest.approx(Q[:, 0])


def test_one_element_may_be_mapped_apart_from_its_vector(leg):
    columns = VECTORS | {"q": "*.position * 2 - 1", "q.1": "knee.position / -4 + 1e-1"}
    log = read(LISTS.to_csv(), columns=columns, config=leg)
    assert log.position == pytest.approx(Q * [2, -0.25, 2] + [-1, 0.1, -1])


def test_a_vector_of_another_length_is_refused_unless_a_part_is_named(leg):
    text = LISTS.assign(q=np.c_[TIME, Q].tolist()).to_csv()
    with pytest.raises(adr.InputError, match=r"4 values in a row, and the robot has 3 joints: hip"):
        read(text, columns=VECTORS, config=leg)
    log = read(text, columns={"q.1-3": "*.position", "u": "*.command"}, config=leg)
    assert log.position == pytest.approx(Q)


def test_echoed_commands_join_their_states(leg):
    commands = rows(
        "", lambda t, q, u: f"1700000000,{round(t * 1e9)},,{joined(JOINTS)},,,{joined(u)}"
    )
    [log] = read_segments(rows("", lambda t, q, u: echo(t, q, 0 * u)), commands, config=leg)
    assert np.c_[log.position, log.command] == pytest.approx(np.c_[Q, U])


def test_a_mat_file_that_crashes_its_reader_is_refused(leg):
    content = bytearray(saved(savemat, {"t": TIME}))
    content[176] = 0xFF  # The type of the data, which SciPy takes for an index unchecked
    with pytest.raises(adr.InputError, match="MAT-file"):
        read(bytes(content), config=leg)
