import itertools
import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import yaml

import adr
from adr.config import dump_config
from adr.core.measurements import LogFiles
from adr.diagnosis.advice import corrected_document
from adr.diagnosis.diagnose import Subject, diagnose_logs
from adr.sysid.identification import replay_error
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.windows import Window

from support import faulty, reference
from support.processes import command, refusal


def diagnose(config, *logs):
    return diagnose_logs(Subject.load(str(config)), LogFiles.read(logs))


def write_corrected(config, diagnosis, path):
    subject = Subject.load(str(config))
    document = corrected_document(subject.config, subject.ranges, diagnosis.findings, path)
    path.write_text(dump_config(document))
    return path


def error(config, log):
    return replay_error(adr.load_config(config), LogFiles.read(log))


def causes(diagnosis):
    return [finding.cause for finding in diagnosis.findings]


def sizes(diagnosis):
    return {size.name: size.found for finding in diagnosis.findings for size in finding.sizes}


def check(diagnosis, name):
    return {check.name: check for check in diagnosis.checks}[name]


def edit_log(log, change):
    """Rewrite a log. `change` gets its columns by header."""
    headers = log.read_text().partition("\n")[0].split(",")
    columns = dict(zip(headers, np.loadtxt(log, delimiter=",", skiprows=1).T, strict=True))
    change(columns)
    table = np.transpose(list(columns.values()))
    np.savetxt(log, table, "%.6f", ",", header=",".join(columns), comments="")
    return log


@pytest.fixture
def plant(tmp_path):
    """A function that writes a robot's config, and a log of it with planted faults."""
    seeds = itertools.count()

    def plant(robot="pendulum", joint="hinge", seconds=10, torque=False, force=False, **faults):
        faults = {(kind, joint): size for kind, size in faults.items()}
        seed = next(seeds)
        log = tmp_path / f"{seed}.csv"
        faulty.write_log(robot, faults, log, seed, seconds, torque, force)
        return faulty.write_config(robot, tmp_path), log

    return plant


@pytest.mark.parametrize(
    ("fault", "cause", "name", "value"),
    [
        ({"period": 0.04}, "control_rate", "control.period", 0.04),
        ({"jitter": 0.016}, "control_rate", "control.jitter", 0.016),
        ({"missed": 0.2}, "control_rate", "control.missed", 0.2),
        ({"delay": 0.03}, "delay", "actuator.hinge.delay", 0.03),
        ({"deadband": 0.3}, "actuator", "actuator.hinge.deadband", 0.3),
        ({"saturation": 0.6}, "actuator", "actuator.hinge.torque_limit", 0.6),
        ({"lag": 0.07}, "actuator", "actuator.hinge.lag", 0.07),
        ({"friction": 0.15}, "friction", "joint.hinge.friction", 0.19),
        ({"armature": 0.1}, "inertia", "joint.hinge.armature", 0.12),
        ({"noise": 0.02}, "sensor", "sensor.hinge.noise", 0.02),
        ({"quantization": 0.03}, "sensor", "sensor.hinge.quantization", 0.03),
        ({"dropout": 0.3}, "sensor", "sensor.hinge.dropout", 0.3),
        ({"bias": 0.1}, "sensor", "sensor.hinge.bias", 0.1),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_planted_fault_is_named_and_sized(plant, tmp_path, fault, cause, name, value):
    config, log = plant(**fault)
    diagnosis = diagnose(config, log)
    assert causes(diagnosis) == [cause]
    assert sizes(diagnosis) == {name: pytest.approx(value, rel=0.2)}
    assert not diagnosis.findings[0].covered
    assert adr.load_config(write_corrected(config, diagnosis, tmp_path / "corrected.yaml"))


def test_the_error_that_noise_causes_is_not_called_unexplained_too(plant):
    assert causes(diagnose(*plant(noise=0.06))) == ["sensor"]


def test_a_faithful_log_gives_no_finding_and_every_check_reports(plant):
    diagnosis = diagnose(*plant())
    assert diagnosis.findings == []
    assert all(check.verdict or check.lacks for check in diagnosis.checks)
    assert "LINK.force" in check(diagnosis, "Contact").lacks
    assert "hinge.torque" in check(diagnosis, "Actuator").lacks


def test_steps_of_a_command_are_not_taken_for_a_slow_loop(tmp_path):
    diagnosis = diagnose("pendulum", reference.write_log(tmp_path / "steps.csv"))
    assert diagnosis.findings == []
    assert "change too seldom" in check(diagnosis, "Timing").lacks


def test_a_slow_loop_is_found_in_a_log_with_a_gap_near_its_end(plant):
    def pause(columns):
        columns["time"][columns["time"] > 9.4] += 5

    config, log = plant(period=0.04)
    assert causes(diagnose(config, edit_log(log, pause))) == ["control_rate"]


@pytest.mark.slow
def test_two_faults_share_the_error_and_correcting_them_helps_on_another_log(plant, tmp_path):
    (config, log), (_, unseen) = (plant(mass=1.4, delay=0.04) for _ in range(2))
    diagnosis = diagnose(config, log)
    assert set(causes(diagnosis)) == {"inertia", "delay"}
    before, after = diagnosis.case.rmse
    removed = 1 - (after / before) ** 2
    assert sum(finding.share for finding in diagnosis.findings) == pytest.approx(removed, abs=0.01)
    better = write_corrected(config, diagnosis, tmp_path / "corrected.yaml")
    assert error(better, unseen) < error(config, unseen) / 5
    assert diagnose(better, unseen).findings == []


def test_a_range_that_holds_the_found_value_covers_it(plant):
    config, log = plant(mass=1.4)
    document = yaml.safe_load(config.read_text())
    document["parameters"]["link.l0.mass"]["range"] = [0.5, 1.0]
    config.write_text(yaml.safe_dump(document))
    [only] = diagnose(config, log).findings
    assert only.covered


@pytest.mark.slow
def test_causes_that_look_alike_are_named_together_until_the_torque_is_logged(tmp_path):
    log = reference.write_log(tmp_path / "weak.csv", seconds=8, gain=0.7)
    [only] = diagnose("pendulum", log).findings
    assert {only.cause, *only.also} >= {"inertia", "actuator"}
    edit_log(log, lambda columns: columns.update({"hinge.torque": 0.7 * columns["hinge.command"]}))
    [only] = diagnose("pendulum", log).findings
    assert (only.cause, only.also) == ("actuator", [])


@pytest.mark.slow
def test_a_measured_torque_gives_the_motor_s_figures_and_clears_the_encoder(plant):
    diagnosis = diagnose(
        *plant(torque=True, delay=0.03, lag=0.02, gain=0.8, deadband=0.1, saturation=0.8)
    )
    measured = [row["By the torque"] for row in check(diagnosis, "Actuator").evidence]
    assert measured == pytest.approx([30, 44, 0.8, 0.1, 0.8], rel=0.1)
    [late] = (finding for finding in diagnosis.findings if finding.cause == "delay")
    assert "sensor" not in late.also
    assert diagnose(*plant(delay=0.03)).findings[0].also == ["sensor"]


@pytest.mark.slow
def test_a_servo_s_backlash_is_found(plant):
    diagnosis = diagnose(*plant("servo", "horn", backlash=0.1))
    assert sizes(diagnosis) == {"joint.horn.backlash": pytest.approx(0.1, rel=0.15)}


def test_an_encoder_with_a_wrong_scale_is_corrected_in_the_columns(plant, tmp_path):
    config, log = plant("servo", "horn")
    edit_log(log, lambda columns: columns["horn.position"].__imul__(1.25))
    diagnosis = diagnose(config, log)
    assert sizes(diagnosis) == {"sensor.horn.scale": pytest.approx(1.25, rel=0.02)}
    assert (
        error(write_corrected(config, diagnosis, tmp_path / "corrected.yaml"), log)
        < error(config, log) / 10
    )


@pytest.mark.slow
def test_an_encoder_behind_the_gears_shows_their_play(plant):
    def with_play(columns):
        position = columns["hinge.position"]
        for row in range(1, len(position)):
            position[row] = np.clip(position[row - 1], position[row] - 0.04, position[row] + 0.04)

    config, log = plant()
    diagnosis = diagnose(config, edit_log(log, with_play))
    assert causes(diagnosis)[0] == "backlash"
    assert sizes(diagnosis)["sensor.hinge.play"] == pytest.approx(-0.08, rel=0.3)


@pytest.mark.parametrize(("factor", "words"), [(-1, "flipped"), (180 / np.pi, "degrees")])
def test_a_mapping_error_in_the_log_is_the_only_finding(plant, factor, words):
    config, log = plant()
    [only] = diagnose(
        config, edit_log(log, lambda c: c["hinge.position"].__imul__(factor))
    ).findings
    assert only.cause == "sensor"
    assert words in only.summary


def test_a_stop_is_a_contact_and_its_force_is_set_against_the_simulation_s(plant):
    diagnosis = diagnose(*plant(stop=0.5, force=True))
    assert causes(diagnosis) == ["contact"]
    assert "Something stops the robot" in diagnosis.findings[0].summary
    assert sizes(diagnosis)["l0.force"] > 0.1
    assert diagnosis.divergences[0].event == "a contact"


def test_a_stop_at_the_urdf_s_own_limit_is_no_finding(plant, tmp_path):
    config, log = plant(stop=0.5)
    reach = np.loadtxt(log, delimiter=",", skiprows=1)[:, 1].max()
    urdf = tmp_path / "planted.urdf"
    limit = f'type="revolute"><limit lower="-3" upper="{reach}"/>'
    urdf.write_text(urdf.read_text().replace('type="continuous">', limit))
    diagnosis = diagnose(config, log)
    assert diagnosis.findings == []
    assert "reaches its limit" in check(diagnosis, "Contact").verdict


def test_a_floor_in_the_config_is_replayed_and_its_force_compared(tmp_path, write_config):
    """A slider of 2 kg lies on the floor, and is pressed down and let go in turns."""
    (tmp_path / "press.urdf").write_text("""<robot name="press"><link name="frame"/>
      <link name="ram"><inertial><mass value="2"/><inertia ixx="1" iyy="1" izz="1"/></inertial>
        <collision><geometry><sphere radius="0.05"/></geometry></collision></link>
      <joint name="lift" type="prismatic"><origin xyz="0 0 0.05"/><axis xyz="0 0 1"/>
        <parent link="frame"/><child link="ram"/></joint></robot>""")
    config = write_config(robot={"urdf": "press.urdf", "ground": True})
    time = np.arange(2400) * 0.005
    push = np.where(time % 1.5 < 0.4, 26.0, 5.0)
    height, speed, rows = 0.0, 0.0, []
    for now, force in zip(time, push, strict=True):
        rows.append([now, force, height, 0.0])
        for _ in range(50):
            speed += 1e-4 * (force / 2 - 9.81)
            if height + 1e-4 * speed < 0:
                rows[-1][3] -= 2 * speed / 0.005
                speed = 0.0
            height += 1e-4 * speed
    for factor, expected in ((1, []), (2, ["contact"])):
        header = "time,lift.command,lift.position,ram.force"
        np.savetxt(
            log := tmp_path / "press.csv",
            np.multiply(rows, [1, 1, 1, factor]),
            "%.6f",
            ",",
            header=header,
            comments="",
        )
        diagnosis = diagnose(config, log)
        logged, simulated = (row["In contact"] for row in check(diagnosis, "Contact").evidence[2:])
        assert logged == pytest.approx(factor * simulated, rel=0.15)
        assert causes(diagnosis) == expected


def test_pushes_are_unexplained_and_the_first_is_where_the_motions_diverge(plant, tmp_path):
    config, pushed = plant(pushes=3.0)
    undisturbed = faulty.write_log("pendulum", {}, tmp_path / "undisturbed.csv", seed=0, seconds=10)
    time, position = np.loadtxt(pushed, delimiter=",", skiprows=1, usecols=(0, 1)).T
    differs = position != np.loadtxt(undisturbed, delimiter=",", skiprows=1, usecols=1)
    diagnosis = diagnose(config, pushed)
    assert causes(diagnosis) == ["unexplained"]
    assert diagnosis.divergences[0].moment == pytest.approx(time[np.argmax(differs)], abs=0.15)
    assert diagnosis.divergences[0].event == "a push"


@pytest.mark.slow
def test_one_joint_at_a_time_tells_a_local_fault_from_coupling(plant):
    diagnosis = diagnose(*plant("double pendulum", "shoulder", friction=0.3))
    assert [(finding.cause, finding.joint) for finding in diagnosis.findings] == [
        ("friction", "shoulder")
    ]
    assert [row["Fault"] for row in check(diagnosis, "One joint at a time").evidence] == [
        "local",
        "coupling",
    ]


def test_a_forced_joint_follows_and_the_free_one_feels_it(tmp_path):
    """The pole of a cart that gains speed steadily hangs at rest, at atan(a / g)."""
    model = adr.load_config(faulty.write_config("cart and pole", tmp_path)).simulation.model
    with closing(ReplaySimulator(model, robots=1)) as simulator:
        time, start = np.arange(1, 251) * simulator.time_step, np.array([[0, np.arctan(3 / 9.81)]])
        idle = np.zeros((len(time), 2))
        free = Window(start, 0 * start, idle, idle)
        forced = replace(free, forced_velocity=np.c_[3 * time, np.nan * time])
        held, swinging = (
            simulator.simulate([window], model.space.nominal[None]).position[0]
            for window in (forced, free)
        )
    assert held[1:, 0] == pytest.approx(1.5 * time**2, abs=1e-3)
    assert held[:, 1] == pytest.approx(start[0, 1], abs=2e-3)
    assert swinging[-1, 1] < 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda c: c.update({name: values[:200] for name, values in c.items()}), "too short"),
        (lambda c: (c["hinge.position"].fill(0), c["hinge.command"].fill(0)), "at rest"),
        (lambda c: c["hinge.position"].fill(0), "stands still although its command varies"),
        (
            lambda c: c.update({n.replace("hinge", "knee"): c.pop(n) for n in list(c)}),
            "hinge.command",
        ),
    ],
)
def test_a_log_that_cannot_tell_gets_a_message_and_no_guess(plant, change, words):
    config, log = plant(seconds=4)
    with pytest.raises(adr.InputError, match=words):
        diagnose(config, edit_log(log, change))


def test_the_command_prints_json_and_writes_a_config_that_works_from_elsewhere(plant, tmp_path):
    config, log = plant(saturation=0.6)
    (folder := tmp_path / "elsewhere").mkdir()
    done = command("diagnose", config, log, "--json", "-o", folder / "corrected.yaml")
    document = json.loads(done.stdout, parse_constant=pytest.fail)
    [finding] = document["findings"]
    assert (finding["cause"], finding["joint"], finding["covered"]) == ("actuator", "hinge", False)
    assert finding["sizes"][0]["assumed"] is None
    assert list(finding["change"]["parameters"]) == ["actuator.hinge.torque_limit"]
    assert len(document["checks"]) == 7
    assert error(folder / "corrected.yaml", log) == pytest.approx(
        document["position_rmse_mended"], rel=0.1
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-o", "report.html"], "--report"),
        (["--steps", 5], "--width"),
        (["--width"], "needs a task"),
    ],
)
def test_options_that_would_do_nothing_are_refused(plant, options, words):
    assert words in refusal("diagnose", *plant(seconds=4), *options)


@pytest.mark.slow
def test_the_real_pendulum_lacks_friction_and_inertia_and_is_pushed(
    real_pendulum, hardware, tmp_path
):
    diagnosis = diagnose(real_pendulum, hardware / "pendulum/energy_shaping.csv")
    assert {"friction", "inertia", "unexplained"} <= set(causes(diagnosis))
    assert "16.0" in diagnosis.findings[causes(diagnosis).index("unexplained")].summary
    unseen = tmp_path / "sac.csv"
    unseen.write_text("".join((hardware / "pendulum/sac.csv").read_text().splitlines(True)[:901]))
    better = write_corrected(real_pendulum, diagnosis, tmp_path / "corrected.yaml")
    assert error(better, unseen) < error(real_pendulum, unseen) / 3


@pytest.mark.slow
def test_the_real_double_pendulum_s_inertias_are_too_large(hardware, write_config, tmp_path):
    folder = hardware / "double-pendulum"
    columns = {
        f"{header}{joint}": f"Joint{joint}.{signal}"
        for header, signal in (("tau_con", "command"), ("pos_meas", "position"))
        for joint in (1, 2)
    }
    config = write_config(robot={"urdf": str(folder / "double_pendulum.urdf")}, columns=columns)
    diagnosis = diagnose(config, folder / "sine_01.csv")
    assert causes(diagnosis)[0] == "inertia"
    assert max(sizes(diagnosis)[f"link.Link{link}.inertia_scale"] for link in (1, 2)) < 0.5
    better, unseen = (
        write_corrected(config, diagnosis, tmp_path / "corrected.yaml"),
        folder / "sine_02.csv",
    )
    assert error(better, unseen) < 0.7 * error(config, unseen)
