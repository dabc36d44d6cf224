"""The keys of a config and the types of their values, and how YAML is checked against them."""

import re
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import ErrorDetails, ValidationError

from adr.core.errors import InputError, suggest
from adr.core.parameters import Scale
from adr.sim.model.rig import LONGEST_STEP, EngineName
from adr.sim.model.robot import Control

_INT_TAG = "tag:yaml.org,2002:int"
_TRACKING_URI = re.compile(
    r"https?://[^\s/]+\S*|databricks(://\S+)?|(sqlite|postgresql|mysql|mssql)(\+\w+)?://\S+"
)
_MAX_VALUES = 100_000  # Aliases of aliases multiply: a few lines could otherwise fill any memory.


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, and found {str(value).lower()}")
    return value


def _check_pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"expected [low, high], and found {value!r}")
    return value


def _check_order(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"the ends cross: {pair[0]:g} is above {pair[1]:g}. Write [low, high]")
    return pair


def _check_tracking_uri(uri: str) -> str:
    if "@" in uri or "?" in uri:
        raise ValueError(
            "a config is stored and shown, so it must hold no password. Give the address alone, "
            "and set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
        )
    if not _TRACKING_URI.fullmatch(uri):
        raise ValueError(
            f'expected an MLflow server or database, as in http://mlflow:5000, not "{uri:.60}"'
        )
    return uri


Number = Annotated[float, BeforeValidator(_refuse_boolean), Field(allow_inf_nan=False)]
Integer = Annotated[int, BeforeValidator(_refuse_boolean)]
Positive = Annotated[Number, Field(gt=0)]
History = Annotated[Integer, Field(ge=1, le=1000)]
Interval = Annotated[
    tuple[Number, Number], BeforeValidator(_check_pair), AfterValidator(_check_order)
]


class Section(BaseModel):
    """A part of a config, which refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class RobotSection(Section):
    """The `robot` section. None leaves a setting to the task or the default."""

    urdf: str | None = None
    mjcf: str | None = None
    engine: EngineName | None = None
    base: Literal["fixed", "floating"] | None = None
    ground: bool | None = None
    control: Control | None = None
    control_period: Annotated[Number, Field(ge=1e-4, le=1)] | None = None
    physics_step: Annotated[Number, Field(ge=1e-5, le=LONGEST_STEP)] | None = None
    actuator: str | None = None
    passive: list[str] | None = None
    locked: list[str] | dict[str, Number] = []
    gravity_compensation: bool = False
    network: str | None = None

    @model_validator(mode="after")
    def _check_one_file(self) -> "RobotSection":
        if self.urdf is not None and self.mjcf is not None:
            raise ValueError("has both urdf and mjcf. Keep one")
        return self


class LocomotionSection(Section):
    """The `locomotion` section. What it leaves out is found in the model file."""

    feet: list[str] = []
    joints: list[str] = []
    pose: dict[str, Number] | str = {}
    action_scale: Positive = 0.5
    commands: dict[str, Interval] = {}
    rewards: dict[str, Number] = {}


class ObservationSection(Section):
    """One entry of `policy.observations`. A term's name may stand alone."""

    term: str
    joints: list[str] = []
    scale: Number | list[Number] = 1.0
    clip: Positive | None = None
    history: History = 1

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"term": given} if isinstance(given, str) else given


class PolicySection(Section):
    """The `policy` section. What it leaves out is as the task has it."""

    onnx: str
    joints: list[str] = []
    observations: list[ObservationSection] = []
    history: History = 1
    pose: dict[str, Number] = {}
    action_scale: Number | dict[str, Number] | None = None
    action_clip: Positive | None = None

    @model_validator(mode="after")
    def _check_actions(self) -> "PolicySection":
        if bool(self.joints) != (self.action_scale is not None):
            raise ValueError("joints and action_scale go together: they say what an action does")
        return self


class ParameterSection(Section):
    """One entry of the `parameters` section."""

    limits: Interval | None = None
    nominal: Number | None = None
    range: Interval | None = None
    scale: Scale = "linear"
    shared: bool = False
    relative: bool = False
    prior: Annotated[Number, Field(ge=1e-30, le=1e30)] | None = None


_STRATEGY_KEYS = {"buffer": ("classic", "entropy"), "step": ("classic",), "kl_step": ("entropy",)}


class Adaptation(Section):
    """The `adaptation` section: the strategy that moves the ranges, and its settings."""

    strategy: str = "adaptive"
    widen_above: Annotated[Number, Field(gt=0, lt=1)] = 0.8
    narrow_below: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    success_return: Number | None = None
    max_margin: Annotated[Number, Field(ge=0, le=1)] = 0.1
    buffer: Annotated[Integer, Field(ge=1, le=100_000)] = 240
    step: Annotated[Number, Field(gt=0, le=1)] = 0.02
    kl_step: Positive = 0.5

    @model_validator(mode="after")
    def _check_settings(self) -> "Adaptation":
        if self.narrow_below >= self.widen_above:
            raise ValueError(
                f"narrow_below ({self.narrow_below:g}) must be less than "
                f"widen_above ({self.widen_above:g})"
            )
        is_built_in = ":" not in self.strategy
        # A saved config spells out every default, so only other values are a mistake.
        for key, strategies in _STRATEGY_KEYS.items():
            changed = getattr(self, key) != Adaptation.model_fields[key].default
            if changed and self.strategy not in strategies and is_built_in:
                raise ValueError(
                    f"{key} is for {' and '.join(strategies)}, and does nothing for {self.strategy}"
                )
        return self


class Document(Section):
    """A whole config as written, before it is resolved against the robot."""

    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    seed: Annotated[Integer, Field(ge=0, lt=2**32)] = 0
    task: str | None = None
    robot: RobotSection | None = None
    locomotion: LocomotionSection | None = None
    policy: PolicySection | None = None
    parameters: dict[str, ParameterSection] | None = None
    adaptation: Adaptation = Adaptation()
    columns: dict[str, str] = {}
    tracking_uri: Annotated[str, AfterValidator(_check_tracking_uri)] | None = None


_SECTIONS = {
    "robot": RobotSection,
    "locomotion": LocomotionSection,
    "policy": PolicySection,
    "parameters": ParameterSection,
    "adaptation": Adaptation,
}


def parse_document(text: str) -> Document:
    try:
        data = yaml.load(text, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Replace the file's no-break spaces." if "\N{NO-BREAK SPACE}" in text else ""
        raise InputError(f"{line}not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}.") from None
    return validate({} if data is None else data)


def validate(data: object) -> Document:
    """Check keys and types. The error has a line for each mistake."""
    if isinstance(data, dict):
        # A section whose lines are all commented out reads as null.
        empty = {key for key in Document.model_fields if data.get(key) is None}
        data = {key: value for key, value in data.items() if key not in empty}
    try:
        return Document.model_validate(data)
    except ValidationError as error:
        raise InputError("\n".join(map(_describe_error, error.errors()))) from None


def _describe_error(error: ErrorDetails) -> str:
    path = error["loc"]
    if error["type"] == "extra_forbidden":
        section: Any = _SECTIONS[str(path[0])] if len(path) > 1 else Document
        if section is PolicySection and len(path) > 2:
            section = ObservationSection
        text = f"unknown key. {suggest(str(path[-1]), section.model_fields, 'Keys')}"
    elif error["type"] == "value_error":
        text = f"{error['ctx']['error']}."
    elif error["type"] in ("model_type", "dict_type"):
        in_parameter = len(path) == 2 and path[0] == "parameters"
        example = ", as in {limits: [0.2, 2.0]}" if in_parameter else ""
        text = f"expected keys with values{example}, and found {error['input']!r:.60}."
    else:
        text = f"{error['msg'].replace('Input should', 'should')}, not {error['input']!r:.60}."
    where = ".".join(part for part in path if isinstance(part, str))
    return f"{where}: {text}" if where else text


class _StrictLoader(yaml.SafeLoader):
    """A safe loader that also refuses repeated keys, and aliases that recurse or grow too big."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._sizes: dict[yaml.Node, int] = {}

    def compose_sequence_node(self, anchor: Any) -> yaml.SequenceNode:
        node = super().compose_sequence_node(anchor)
        self._check_size(node, node.value)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse a repeated key, where PyYAML silently keeps the last."""
        node = super().compose_mapping_node(anchor)
        self._check_size(node, [child for pair in node.value for child in pair])
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise InputError(f'line {key.start_mark.line + 1}: "{key.value}" appears twice.')
            seen.add(str(key.value))
        return node

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int | str:  # type: ignore[override]
        """Read 010 as ten, and 1:30 as text. YAML 1.1 has them in the bases 8 and 60."""
        text = str(self.construct_scalar(node)).replace("_", "")
        if ":" in text:
            return text
        return int(text) if text.lstrip("+-").isdigit() else super().construct_yaml_int(node)

    def construct_yaml_float(self, node: yaml.ScalarNode) -> float | str:  # type: ignore[override]
        return node.value if ":" in node.value else super().construct_yaml_float(node)

    def _check_size(self, node: yaml.Node, children: list[yaml.Node]) -> None:
        where = f"line {node.start_mark.line + 1}"
        collections = (child for child in children if isinstance(child, yaml.CollectionNode))
        if any(child not in self._sizes for child in collections):
            raise InputError(f"{where}: an alias refers to something that it is part of.")
        self._sizes[node] = 1 + sum(self._sizes.get(child, 1) for child in children)
        if self._sizes[node] > _MAX_VALUES:
            raise InputError(f"{where}: holds more than {_MAX_VALUES:,} values, aliases expanded.")


# YAML 1.1 takes 08 for text, since it is no octal number.
_StrictLoader.add_implicit_resolver(_INT_TAG, re.compile(r"^[-+]?0[0-9_]+$"), list("-+0"))
_StrictLoader.add_constructor(_INT_TAG, _StrictLoader.construct_yaml_int)
_StrictLoader.add_constructor("tag:yaml.org,2002:float", _StrictLoader.construct_yaml_float)
