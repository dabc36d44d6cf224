import pytest

import adr
from adr.config import config_document, dump_config
from adr.tasks import quadruped

from support import reference

ARM = "robot: {urdf: arm.urdf}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arm.urdf").write_text(reference.DOUBLE_PENDULUM_URDF)

    def load(text, encoding="utf-8"):
        (tmp_path / "arm.yaml").write_bytes(text.encode(encoding))
        return adr.load_config("arm.yaml")

    return load


def test_every_key(load):
    config = load("""
name: lab
seed: 3
task: pendulum
robot: {control: torque, control_period: 1e-2}
parameters:
  link.arm.mass:        {limits: [0.2, 2.0], scale: log}
  joint.hinge.friction: {nominal: 0.03, limits: [0, 0.4], range: [0.02, 0.04]}
  actuator.*.delay:     {limits: [0, 0.1], shared: true}
adaptation: {strategy: adaptive, widen_above: 0.8, narrow_below: 0.5, max_margin: 0.2}
columns: {angle: hinge.position}
""")
    ranges = adr.Controller(config).ranges()
    assert list(ranges) == ["link.arm.mass", "joint.hinge.friction", "actuator.*.delay"]
    mass = ranges["link.arm.mass"]
    assert (mass.low, mass.center, mass.high) == pytest.approx(
        (0.6 / 10**0.02, 0.6, 0.6 * 10**0.02)
    )
    assert ranges["joint.hinge.friction"] == adr.Range(low=0.02, high=0.04, center=0.03)
    assert ranges["actuator.*.delay"] == adr.Range(low=0, high=0.002, center=0)
    assert (config.name, config.simulation.model.rig.control_period) == ("lab", 0.01)


def test_a_pattern_gives_a_parameter_per_match_and_yields_to_an_exact_name(load):
    space = load(
        ARM
        + """parameters:
  link.*arm.mass: {limits: [0.1, 2]}
  joint.*.damping: {limits: [0, 1]}
  joint.elbow.damping: {limits: [0, 0.5], nominal: 0.1}
  actuator.*.gain: {limits: [0.5, 2], shared: true}"""
    ).space
    assert space.named(space.nominal) == {
        "link.upper_arm.mass": 0.8,
        "link.forearm.mass": 0.5,
        "joint.shoulder.damping": 0.02,
        "joint.elbow.damping": 0.1,
        "actuator.*.gain": 1.0,
    }
    assert space.parameters[-1].targets == ("actuator.elbow.gain", "actuator.shoulder.gain")


def test_without_a_robot_any_name_goes_and_starts_in_the_middle(load):
    space = load("""parameters:
  wind: {limits: [-4, 2]}
  fog density: {limits: [1, 100], scale: log}
  grip: {limits: [0, 1], range: [0.1, 0.3]}""").space
    assert space.named(space.nominal) == {"wind": -1, "fog density": 10, "grip": 0.2}


def test_the_urdf_is_relative_to_the_config(load, tmp_path, monkeypatch):
    load(ARM)
    monkeypatch.chdir("/")
    assert adr.load_config(tmp_path / "arm.yaml").simulation.path == tmp_path / "arm.urdf"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(load, encoding):
    assert (
        load("name: Prüfstand\r\ntask: pendulum\r\nparameters:\r\n", encoding).name == "Prüfstand"
    )


def test_a_saved_config_loads_to_the_same(load):
    config = load(
        ARM
        + """parameters:
  link.*.mass: {limits: [0.1, 2], scale: log}
  joint.elbow.friction: {nominal: 1e-7}
  actuator.*.lag: {limits: [0, 0.1], shared: true, range: [0, 0.01]}
  actuator.elbow.lag: {limits: [0, 0.2]}"""
    )
    again = load(dump_config(config_document(config, "arm.urdf")))
    assert again.space.parameters == config.space.parameters
    assert again.simulation.model.fixed == {"joint.elbow.friction": 1e-7}


def test_an_error_says_where_what_and_how(load):
    with pytest.raises(adr.InputError) as error:
        load(ARM + "parameters: {link.forarm.mass: {limits: [0.1, 1]}}")
    assert str(error.value) == (
        'arm.yaml: parameters.link.forarm.mass: the robot has no link "forarm". '
        'Did you mean "forearm"? Moving links: upper_arm, forearm.'
    )


def test_every_faulty_parameter_is_named_at_once(load):
    with pytest.raises(adr.InputError) as error:
        load(ARM + "parameters: {link.x.mass: {limits: [1, 2]}, joint.y.damping: {limits: [0, 1]}}")
    assert [line.split(": ")[:2] for line in str(error.value).splitlines()] == [
        ["arm.yaml", "parameters.link.x.mass"],
        ["arm.yaml", "parameters.joint.y.damping"],
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("link.forearm.mass: {limit: [0.1, 1]}", 'mass.limit: unknown key. Did you mean "limits"'),
        ("link.forearm.mas: {limits: [0.1, 1]}", 'Did you mean "mass"'),
        ("links.forearm.mass: {limits: [0.1, 1]}", 'Did you mean "link"'),
        ("mass: {limits: [0.1, 1]}", "kind.part.attribute"),
        ("joint.elbo.friction: {limits: [0, 1]}", 'no joint "elbo". Did you mean "elbow"'),
        ("link.leg*.mass: {limits: [0.1, 1]}", 'no link "leg*"'),
        ("link.base.mass: {limits: [0.1, 1]}", "never moves, so this would have no effect"),
        ("link.forearm.mass: {limits: [1, 0.1]}", "limits: the ends cross: 1 is above 0.1"),
        ("link.forearm.mass: {limits: [0.5, 0.5]}", "leave no room"),
        ("link.forearm.mass: {limits: [0, 1]}", "mass must be above 0"),
        ("joint.elbow.damping: {limits: [-1, 1]}", "damping cannot be negative"),
        ("link.forearm.mass: {limits: [0.1, .inf]}", "finite"),
        ("link.forearm.mass: {limits: [0.1, 1], nominal: .nan}", "finite"),
        ("link.forearm.mass: {limits: [0.1, yes]}", "expected a number, and found true"),
        ("link.forearm.mass: {limits: [0,1, 0,9]}", "expected [low, high]"),
        ("link.forearm.mass: [0.1, 1]", "as in {limits: [0.2, 2.0]}"),
        ("link.forearm.mass: {}", "give limits"),
        ("link.forearm.mass: {limits: [0.1, 1], nominal: 2}", "nominal 2 is outside the limits"),
        (
            "link.forearm.mass: {limits: [1, 2]}",
            "0.5 (the default for link.forearm.mass) is outside",
        ),
        ("link.forearm.mass: {limits: [0.1, 1], range: [0.4, 2]}", "range [0.4, 2] crosses"),
        ("link.forearm.mass: {limits: [0.1, 1], range: [0.7, 0.8]}", "is outside the range"),
        ("joint.elbow.friction: {limits: [0, 1], scale: log}", "log needs limits above 0"),
        ("link.*.mass: {limits: [0.1, 1], shared: true}", "a shared draw needs one nominal"),
        ("link.*.mass: {limits: [0.1, 1]}, link.f*.mass: {limits: [0.1, 1]}", "also matched by"),
    ],
)
def test_a_bad_parameter(load, entry, message):
    with pytest.raises(adr.InputError) as error:
        load(f"{ARM}parameters: {{{entry}}}")
    assert str(error.value).startswith("arm.yaml: parameters.")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no task, robot or parameters"),
        ("- a list", "expected keys with values"),
        ("task: [", "not valid YAML"),
        ("task:\N{NO-BREAK SPACE}pendulum\nseed: 1", "no-break spaces"),
        ("task: pendulum\n\tseed: 1", "line 2: not valid YAML"),
        ("task: pendulum\ntask: pendulum", 'line 2: "task" appears twice'),
        ("task: !!python/object:os.system x", "not valid YAML"),
        ("tusk: pendulum", 'tusk: unknown key. Did you mean "task"'),
        ("task: pendulm", 'task: no task is called "pendulm". Did you mean "pendulum"'),
        (ARM + "task: absent_module:Task", "No module named 'absent_module'"),
        (ARM + "task: builtins:repr", "is not a usable task. It lacks: duration"),
        ("robot: {urdf: gone.urdf}", "robot.urdf: gone.urdf: no such file"),
        ("robot: {control_period: 0.02}", "robot.urdf: missing"),
        ("robot: {urdf: arm.urdf, control_period: 0}", "robot.control_period: should be greater"),
        ("robot: {urdf: arm.urdf, control: position}", "position control needs actuator.elbow.kp"),
        ("task: pendulum\nadaptation: {widen_abov: 1}", 'Did you mean "widen_above"'),
        ("task: pendulum\nadaptation: {widen_above: 0.4}", "must be less than widen_above"),
        (
            "task: pendulum\nadaptation: {strategy: magic}",
            "Built in: adaptive, classic, entropy, fixed",
        ),
        ("task: pendulum\nadaptation: {strategy: 'absent:Mine'}", "strategy: cannot load"),
        ("task: pendulum\nadaptation: {success_return: high}", "adaptation.success_return"),
        ("task: pendulum\nadaptation: {buffer: 9}", "does nothing for adaptive"),
        ("task: pendulum\ncolumns: {q: hinge.pos}", 'Did you mean "hinge.position"'),
        ("parameters: {wind: {nominal: 1}}", "parameters.wind: limits: [low, high] is missing"),
    ],
)
def test_a_bad_document(load, text, message):
    with pytest.raises(adr.InputError) as error:
        load(text)
    assert str(error.value).startswith("arm.yaml: ")
    assert message in str(error.value)


def test_a_source_that_is_neither_file_nor_task():
    with pytest.raises(adr.InputError, match=r'no such file or built-in task. Did you mean "pend'):
        adr.load_config("pendulun")


@pytest.mark.parametrize(
    ("document", "name", "message"),
    [
        ({"task": "pendulum"}, "actuator.hinge.kp", "torque control has no kp"),
        ({"task": "pendulum"}, "link.arm.friction", "nothing collides"),
        ({"task": "pendulum"}, "actuator.hinge.supply_sag", "without actuator.hinge.torque_limit"),
        ({"task": "pendulum"}, "world.push_interval", "no effect without world.push"),
        ({"task": "pendulum"}, "world.arm.gravity", "the form world.gravity"),
        ({"task": "pendulum"}, "sensor.gyro_x.noise", 'no joint "gyro_x"'),
        ({"task": "pendulum"}, "actuator.hinge.stall_ratio", "cannot be below 1"),
        ({"task": "quadruped"}, "link.trunk.friction", '"trunk" has no collision shape'),
        ({"task": "quadruped"}, "sensor.gyro.noise", 'Did you mean "gyro_'),
        (
            {"task": "quadruped"},
            "link.*.contact_damping",
            "without link.front_left_shank.contact_st",
        ),
        ({"task": "push", "robot": {"control": "torque"}}, "world.push", "task needs position"),
        (
            {"robot": {"urdf": str(quadruped.URDF), "control": "position"}},
            "world.push",
            "position control needs actuator.front_left_roll.kp",
        ),
    ],
)
def test_what_could_have_no_effect_is_refused_with_the_reason(make_config, document, name, message):
    with pytest.raises(adr.InputError) as error:
        make_config(
            **document,
            parameters={name: {"limits": [0, 0.5] if "interval" not in name else [1, 3]}},
        )
    assert message in str(error.value)


def test_a_number_with_leading_zeros_is_decimal(tmp_path):
    (path := tmp_path / "config.yaml").write_text(
        "seed: 010\nparameters: {a: {limits: [-010, 089]}}"
    )
    config = adr.load_config(path)
    assert (config.seed, config.space.parameters[0].limits) == (10, (-10, 89))
    path.write_text("parameters: {a: {limits: [0, 1:30]}}")
    with pytest.raises(adr.InputError, match="1:30"):
        adr.load_config(path)
