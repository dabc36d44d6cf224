"""Logs in text formats: how they are parsed, mapped, aligned and refused."""

import gzip
import json
import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFile, LogFiles
from adr.sysid.reading import read_logs
from adr.tasks.pendulum import URDF

from support.sample_log import (
    HEADER,
    PENDULUM,
    ROWS,
    TEXT,
    assert_is_the_sample,
    read,
    read_segments,
    stamped,
    table,
)

CARTPOLE = adr.load_config("cartpole")


def near_midnight(step):
    return datetime(2026, 3, 1, 23, 59, 59, 950_000, UTC) + timedelta(seconds=step / 100)


RECORDS = [{"time": i / 100, "hinge": {"command": i / 2, "position": -i / 8}} for i in range(12)]
HINGE_COLUMNS = {key: [record["hinge"][key] for record in RECORDS] for key in RECORDS[0]["hinge"]}
JSON_LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS)


SAVED_AS = {
    "plain": TEXT,
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "tabs": TEXT.replace(",", "\t"),
    "spaces": TEXT.replace(",", "   "),
    "padded": TEXT.replace(",", " , "),
    "decimal commas": "\n".join(
        [HEADER.replace(",", ";"), *(row.replace(",", ";").replace(".", ",") for row in ROWS)]
    ),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in [HEADER, *ROWS]),
    "upper case": TEXT.upper(),
    "title": "Swing test, bench 2\n\n" + TEXT,
    "numpy header": "# " + TEXT.replace(",", " "),
    "comments": TEXT.replace(ROWS[3], "# Second try, slower\n" + ROWS[3]),
    "empty rows": TEXT.replace("\n", "\n,,\n\n"),
    "other columns": "\n".join(f"note,{line}," for line in [HEADER, *ROWS]),
    "repeated stamp": TEXT.replace(ROWS[3], "0.03,9,9\n" + ROWS[3]),
    "epoch": "\n".join([HEADER, *(f"170000000{row}" for row in ROWS)]),
    "torn last line": TEXT + "0.12,6",
    "ms": stamped("Time (ms)", lambda i: 10 * i),
    "unit as a suffix": stamped("time_us", lambda i: 10_000 * i),
    "thousands": stamped("time [ms]", lambda i: f'"{950 + 10 * i:,}"'),
    "epoch in ms": stamped("timestamp", lambda i: 1_700_000_000_000 + 10 * i),
    "epoch in ns": stamped("%time", lambda i: 1_700_000_000_000_000_000 + 10_000_000 * i),
    "ISO": stamped("time", lambda i: near_midnight(i).isoformat()),
    "local date": stamped("time", lambda i: near_midnight(i).strftime("%d.%m.%Y %H:%M:%S.%f")),
    "clock": stamped("time", lambda i: near_midnight(i).strftime("%I:%M:%S.%f %p")),
    "degrees": table(
        "time,hinge.command [mN·m],hinge.position (°)",
        lambda i: (i / 100, 500 * i, math.degrees(-i / 8)),
    ),
    "row of units": table(f"{HEADER}\nms,Nm,deg", lambda i: (10 * i, i / 2, math.degrees(-i / 8))),
    "row of dashes": "\n".join([HEADER, "-,-,-", *ROWS]),
    "torn last cell": table(HEADER, lambda i: (i / 100, i / 2, f"{-i / 8:.5f}")) + "0.12,6,-1.",
    "zeros after a power cut": TEXT + "\0" * 99,
    "the header on every page": TEXT.replace(ROWS[6], f"{HEADER}\n{ROWS[6]}"),
    "thousands in every cell": stamped("time [ms]", lambda i: f'"{1950 + 10 * i:,}"'),
    "units in a comment": table(f"{HEADER}\n# ms,Nm,rad", lambda i: (10 * i, i / 2, -i / 8)),
    "gzip": gzip.compress(TEXT.encode()),
    "a time before each signal": table(
        "time,hinge.position,time,hinge.command", lambda i: (i / 100, -i / 8, i / 100, i / 2)
    ),
    "a column twice": table(f"{HEADER},hinge.command", lambda i: (i / 100, i / 2, -i / 8, i / 2)),
    "the header twice": f"{HEADER}\n{TEXT}",
    "lists of one": table(HEADER, lambda i: (i / 100, [i / 2], [-i / 8])),
    "garbage in a torque": table(
        f"{HEADER},hinge.torque", lambda i: (i / 100, i / 2, -i / 8, "-inf?")
    ),
    "JSON records": json.dumps(RECORDS, indent=2),
    "JSON with a heading": json.dumps({"robot": "a", "tags": ["x"], "entries": RECORDS}),
    "JSON columns": json.dumps({"time": [i / 100 for i in range(12)], "hinge": HINGE_COLUMNS}),
    "JSON below a comment": f"// exported today\n{json.dumps(RECORDS)}",
    "JSON Lines": JSON_LINES,
    "JSON Lines, cr": JSON_LINES.replace("\n", "\r"),
    "JSON Lines, torn": JSON_LINES + '{"time": 0.1',
    "JSON Lines, a signal a line": "\n".join(
        json.dumps({"time": record["time"], f"hinge.{key}": value})
        for record in RECORDS
        for key, value in record["hinge"].items()
    ),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_log_reads_the_same_however_it_was_saved(text):
    assert_is_the_sample(read(text))


def test_a_mapping_wins_over_a_column_with_the_channel_s_name():
    header = "time,hinge.torque,hinge.position,hinge.command"
    text = "\n".join([header, *(f"{row},7" for row in ROWS)])
    assert_is_the_sample(read(text, columns={"hinge.torque": "hinge.command"}))


def test_a_mapping_may_give_a_unit_and_a_factor():
    text = table("t,u (A),q", lambda i: (10 * i, 5 * i, math.degrees(i / 8)))
    columns = {"t": "time [ms]", "u": "hinge.command * 0.1", "q": "hinge.position [deg] * -1"}
    assert_is_the_sample(read(text, columns=columns))


def test_speeds_are_converted_too():
    text = table(f"{HEADER},hinge.velocity (rpm)", lambda i: (i / 100, 0, 0, 30))
    [log] = read_logs(PENDULUM, LogFiles((LogFile("a", text.encode()),), {}))
    assert log.signals["hinge.velocity"].values == pytest.approx(math.pi)


def test_only_angles_are_unwrapped_and_a_passive_joint_needs_no_command():
    angles = np.arange(12.0)
    wrapped = (angles + np.pi) % (2 * np.pi) - np.pi
    header = "time,slider.command,slider.position,hinge.position"
    text = table(header, lambda i: (i / 100, 1, wrapped[i], wrapped[i]))
    log = read(text, config=CARTPOLE)
    assert log.position == pytest.approx(np.c_[wrapped, angles])
    assert log.powered[0].tolist() == [1, 0]


def test_position_commands_are_unwrapped_with_their_angles(make_config):
    robot = {"urdf": str(URDF), "control": "position"}
    config = make_config(robot=robot, parameters={"actuator.hinge.kp": {"nominal": 5}})
    text = table(HEADER, lambda i: (i / 100, (i + 0.5) % math.tau, i % math.tau))
    log = read(text, config=config)
    assert log.command - log.position == pytest.approx(0.5)


def test_an_empty_cell_is_a_missing_sample_of_its_channel_alone():
    log = read(TEXT.replace(",-0.25", ",").replace(",-0.5", ",NaN"))
    assert log.position[:, 0] == pytest.approx(-12.5 * log.time)
    assert (len(log.time), len(log.command)) == (10, 12)


def test_a_gap_splits_a_log():
    first, second = read_segments(table(HEADER, lambda i: (i / 100 + 2 * (i >= 15), 0, i / 8), 27))
    assert (len(first.time), len(second.time), second.time[0]) == (15, 12, pytest.approx(2.15))


def test_the_segments_of_a_file_reach_its_other_channels_on_their_own_clock():
    text = table(f"{HEADER},hinge.torque", lambda i: (7 + i / 100 + 2 * (i >= 15), 0, 0, i), 27)
    first, second = read_segments(text)
    assert (first.segment, second.segment) == (0, 1)
    assert second.channel_at("hinge.torque", second.time) == pytest.approx(np.arange(15, 27))
    assert second.channel_at("hinge.velocity", second.time) is None


def test_commands_in_a_second_file_keep_their_own_times():
    measured = table("time,hinge.position", lambda i: (5 + i / 100, -i / 8))
    log = read(measured, "time,hinge.command\n4.9,1\n5.033,2\n")
    assert log.command_time[-1] == pytest.approx(0.033)
    assert log.command[-2:, 0].tolist() == [1, 2]
    with pytest.raises(adr.InputError, match=r"commands run from 0 to 1 s .* on one clock"):
        read(measured, "time,hinge.command\n0,1\n1,2\n")


def test_two_files_with_the_same_headers_are_told_apart_by_name():
    measured = table("time,value", lambda i: (i / 100, -i / 8))
    planned = table("time,value", lambda i: (i / 99, i / 2))
    columns = {"swing*:value": "hinge.position", "commands.csv:value": "hinge.command"}
    log = read(measured, planned, columns=columns)
    assert_is_the_sample(log)
    assert log.command_time == pytest.approx(log.time)


def test_a_log_may_set_a_parameter_and_switch_the_motor_off():
    entries = [record | {"on": record["time"] < 0.05} for record in RECORDS]
    columns = {"on": "hinge.enabled", "grams": "link.arm.payload * 0.001"}
    log = read(json.dumps({"grams": 200, "entries": entries}), columns=columns)
    assert (log.settings, log.powered.sum()) == ({"link.arm.payload": 0.2}, 5)
    with pytest.raises(adr.InputError, match=r"payload changes 0\.05 s into the log"):
        read(json.dumps(entries), columns={"on": "link.arm.payload"})


def test_too_large_a_log_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(adr.InputError, match="may take 128 MiB"):
        LogFiles.read(tmp_path / "huge.csv")


REFUSED = {
    "the file is empty": "",
    "binary file": b"\x89PNG\r\n\x00\x01",
    "this file of arrays cannot be read": b"PK\x03\x04",
    "database log.db3": b"SQLite format 3\0" + bytes(5000),
    "the bag cannot be read": b"\x89MCAP0\r\n\x00\x01",
    'for hinge.position. Did you mean "hinge.pos"': TEXT.replace("position", "pos"),
    "Columns: 1, 2, 3.": "\n".join(ROWS),
    "no column for time": TEXT.replace("time", "when"),
    'and 4 ("time") both hold time': table(f"{HEADER},time", lambda i: (i, 0, 0, 2 * i)),
    'line 4: hinge.command is "1.0.0"': TEXT.replace(",1.0,", ",1.0.0,"),
    'line 4: hinge.command is "inf"': TEXT.replace(",1.0,", ",inf,"),
    "line 4: has a value for hinge.position, and no time": TEXT.replace("0.02,", ","),
    "line 4: 4 cells, where the header has 3": TEXT.replace(",1.0,", ",1,0,"),
    'line 2: time is "#DIV/0!"': TEXT.replace("0.0,", "#DIV/0!,", 1),
    "line 14: 2 cells": TEXT + "0.12,6\n",
    "line 14: time goes back": TEXT + ROWS[0],
    'the column "hinge.command" is empty': table(HEADER, lambda i: (i / 100, "", i)),
    'line 5: "hinge.command" has 2 values, not 1': table(
        HEADER, lambda i: (i, [1] * (1 + (i == 3)), 0)
    ),
    "this compressed file cannot be read": gzip.compress(TEXT.encode())[:-9],
    "3 samples are too few": "\n".join([HEADER, *ROWS[:3]]),
    "0 samples are too few": HEADER,
    'as in "time (ms)"': stamped("time", lambda i: 5 * i),
    '"ticks" is no unit that converts to rad': TEXT.replace("position", "position (ticks)"),
    '"rpm" is no unit that converts to rad': TEXT.replace("position", "position (rpm)"),
    'line 5: time is "noon:"': stamped("time", lambda i: "noon:" if i == 3 else f"1:00:00.{i:02}"),
    "line 3: not valid JSON": JSON_LINES.replace('{"time": 0.02', "{time: 0.02"),
    'record 3: hinge.command is "one"': json.dumps(RECORDS).replace(": 1.0,", ': "one",'),
    "may have 2,000,000 rows": HEADER + "\n" * 2_000_001,
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=list(REFUSED))
def test_a_bad_log_is_refused_with_its_name_and_the_cause(message, text):
    with pytest.raises(adr.InputError) as error:
        read(text)
    assert str(error.value).startswith("swing.csv: ")
    assert message in str(error.value)


def test_files_of_one_name_are_paired_by_their_folders(tmp_path):
    for run in (1, 2):
        (folder := tmp_path / f"run{run}").mkdir()
        for name, header in (("cmd.csv", "time,u"), ("pos.csv", "time,hinge.position")):
            (folder / name).write_text(table(header, lambda i, run=run: (i / 100, run)))
    names = ("run1/cmd.csv", "run2/cmd.csv", "run2/pos.csv", "run1/pos.csv")
    files = LogFiles.read([tmp_path / name for name in names], {"cmd.csv:u": "hinge.command"})
    logs = read_logs(PENDULUM, files)
    assert [(log.command[0, 0], log.position[0, 0]) for log in logs] == [(2, 2), (1, 1)]
