from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Origin(_message.Message):
    __slots__ = ("id", "robot", "time")
    ID_FIELD_NUMBER: _ClassVar[int]
    ROBOT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    id: str
    robot: str
    time: float
    def __init__(self, id: _Optional[str] = ..., robot: _Optional[str] = ..., time: _Optional[float] = ...) -> None: ...

class SubmitValueRequest(_message.Message):
    __slots__ = ("experiment", "origin", "name", "value", "stderr")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    origin: Origin
    name: str
    value: float
    stderr: float
    def __init__(self, experiment: _Optional[str] = ..., origin: _Optional[_Union[Origin, _Mapping]] = ..., name: _Optional[str] = ..., value: _Optional[float] = ..., stderr: _Optional[float] = ...) -> None: ...

class SubmitValuesRequest(_message.Message):
    __slots__ = ("experiment", "values")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    values: _containers.RepeatedCompositeFieldContainer[SubmitValueRequest]
    def __init__(self, experiment: _Optional[str] = ..., values: _Optional[_Iterable[_Union[SubmitValueRequest, _Mapping]]] = ...) -> None: ...

class Receipts(_message.Message):
    __slots__ = ("receipts",)
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[Receipt]
    def __init__(self, receipts: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ...) -> None: ...

class SubmitLogsRequest(_message.Message):
    __slots__ = ("header", "file", "chunk")
    class Header(_message.Message):
        __slots__ = ("experiment", "origin", "columns", "files")
        class ColumnsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
        ORIGIN_FIELD_NUMBER: _ClassVar[int]
        COLUMNS_FIELD_NUMBER: _ClassVar[int]
        FILES_FIELD_NUMBER: _ClassVar[int]
        experiment: str
        origin: Origin
        columns: _containers.ScalarMap[str, str]
        files: int
        def __init__(self, experiment: _Optional[str] = ..., origin: _Optional[_Union[Origin, _Mapping]] = ..., columns: _Optional[_Mapping[str, str]] = ..., files: _Optional[int] = ...) -> None: ...
    class File(_message.Message):
        __slots__ = ("name", "size")
        NAME_FIELD_NUMBER: _ClassVar[int]
        SIZE_FIELD_NUMBER: _ClassVar[int]
        name: str
        size: int
        def __init__(self, name: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    header: SubmitLogsRequest.Header
    file: SubmitLogsRequest.File
    chunk: bytes
    def __init__(self, header: _Optional[_Union[SubmitLogsRequest.Header, _Mapping]] = ..., file: _Optional[_Union[SubmitLogsRequest.File, _Mapping]] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class SubmitOutcomesRequest(_message.Message):
    __slots__ = ("experiment", "origin", "successes", "episodes", "policy_steps")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    POLICY_STEPS_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    origin: Origin
    successes: int
    episodes: int
    policy_steps: int
    def __init__(self, experiment: _Optional[str] = ..., origin: _Optional[_Union[Origin, _Mapping]] = ..., successes: _Optional[int] = ..., episodes: _Optional[int] = ..., policy_steps: _Optional[int] = ...) -> None: ...

class ListMeasurementsRequest(_message.Message):
    __slots__ = ("experiment", "after")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    after: int
    def __init__(self, experiment: _Optional[str] = ..., after: _Optional[int] = ...) -> None: ...

class Measurement(_message.Message):
    __slots__ = ("id", "robot", "time", "kind", "summary", "state", "reason")
    ID_FIELD_NUMBER: _ClassVar[int]
    ROBOT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    id: str
    robot: str
    time: float
    kind: str
    summary: str
    state: Receipt.State
    reason: str
    def __init__(self, id: _Optional[str] = ..., robot: _Optional[str] = ..., time: _Optional[float] = ..., kind: _Optional[str] = ..., summary: _Optional[str] = ..., state: _Optional[_Union[Receipt.State, str]] = ..., reason: _Optional[str] = ...) -> None: ...

class ListMeasurementsResponse(_message.Message):
    __slots__ = ("measurements",)
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    measurements: _containers.RepeatedCompositeFieldContainer[Measurement]
    def __init__(self, measurements: _Optional[_Iterable[_Union[Measurement, _Mapping]]] = ...) -> None: ...

class ReviewRequest(_message.Message):
    __slots__ = ("experiment", "id")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    id: str
    def __init__(self, experiment: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class GetReceiptRequest(_message.Message):
    __slots__ = ("experiment", "id")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    id: str
    def __init__(self, experiment: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("id", "state", "reason", "duplicate", "notes")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATE_UNSPECIFIED: _ClassVar[Receipt.State]
        STATE_PENDING: _ClassVar[Receipt.State]
        STATE_APPLIED: _ClassVar[Receipt.State]
        STATE_HELD: _ClassVar[Receipt.State]
        STATE_RETRACTED: _ClassVar[Receipt.State]
        STATE_SUPERSEDED: _ClassVar[Receipt.State]
        STATE_REFUSED: _ClassVar[Receipt.State]
    STATE_UNSPECIFIED: Receipt.State
    STATE_PENDING: Receipt.State
    STATE_APPLIED: Receipt.State
    STATE_HELD: Receipt.State
    STATE_RETRACTED: Receipt.State
    STATE_SUPERSEDED: Receipt.State
    STATE_REFUSED: Receipt.State
    ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    id: str
    state: Receipt.State
    reason: str
    duplicate: bool
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., state: _Optional[_Union[Receipt.State, str]] = ..., reason: _Optional[str] = ..., duplicate: bool = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class GetRangesRequest(_message.Message):
    __slots__ = ("experiment",)
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    def __init__(self, experiment: _Optional[str] = ...) -> None: ...

class WatchRangesRequest(_message.Message):
    __slots__ = ("experiment",)
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    def __init__(self, experiment: _Optional[str] = ...) -> None: ...

class Range(_message.Message):
    __slots__ = ("name", "low", "high", "center")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    CENTER_FIELD_NUMBER: _ClassVar[int]
    name: str
    low: float
    high: float
    center: float
    def __init__(self, name: _Optional[str] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., center: _Optional[float] = ...) -> None: ...

class Ranges(_message.Message):
    __slots__ = ("version", "cause", "ranges", "time", "episodes")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    RANGES_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    version: int
    cause: str
    ranges: _containers.RepeatedCompositeFieldContainer[Range]
    time: float
    episodes: int
    def __init__(self, version: _Optional[int] = ..., cause: _Optional[str] = ..., ranges: _Optional[_Iterable[_Union[Range, _Mapping]]] = ..., time: _Optional[float] = ..., episodes: _Optional[int] = ...) -> None: ...

class GetHistoryRequest(_message.Message):
    __slots__ = ("experiment", "after")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    after: int
    def __init__(self, experiment: _Optional[str] = ..., after: _Optional[int] = ...) -> None: ...

class GetHistoryResponse(_message.Message):
    __slots__ = ("versions",)
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[Ranges]
    def __init__(self, versions: _Optional[_Iterable[_Union[Ranges, _Mapping]]] = ...) -> None: ...

class SteerRequest(_message.Message):
    __slots__ = ("experiment", "pin", "unpin", "freeze", "unfreeze", "rollback")
    class Pin(_message.Message):
        __slots__ = ("name", "low", "high")
        NAME_FIELD_NUMBER: _ClassVar[int]
        LOW_FIELD_NUMBER: _ClassVar[int]
        HIGH_FIELD_NUMBER: _ClassVar[int]
        name: str
        low: float
        high: float
        def __init__(self, name: _Optional[str] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...
    class Unpin(_message.Message):
        __slots__ = ("name",)
        NAME_FIELD_NUMBER: _ClassVar[int]
        name: str
        def __init__(self, name: _Optional[str] = ...) -> None: ...
    class Freeze(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Unfreeze(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Rollback(_message.Message):
        __slots__ = ("version",)
        VERSION_FIELD_NUMBER: _ClassVar[int]
        version: int
        def __init__(self, version: _Optional[int] = ...) -> None: ...
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    PIN_FIELD_NUMBER: _ClassVar[int]
    UNPIN_FIELD_NUMBER: _ClassVar[int]
    FREEZE_FIELD_NUMBER: _ClassVar[int]
    UNFREEZE_FIELD_NUMBER: _ClassVar[int]
    ROLLBACK_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    pin: SteerRequest.Pin
    unpin: SteerRequest.Unpin
    freeze: SteerRequest.Freeze
    unfreeze: SteerRequest.Unfreeze
    rollback: SteerRequest.Rollback
    def __init__(self, experiment: _Optional[str] = ..., pin: _Optional[_Union[SteerRequest.Pin, _Mapping]] = ..., unpin: _Optional[_Union[SteerRequest.Unpin, _Mapping]] = ..., freeze: _Optional[_Union[SteerRequest.Freeze, _Mapping]] = ..., unfreeze: _Optional[_Union[SteerRequest.Unfreeze, _Mapping]] = ..., rollback: _Optional[_Union[SteerRequest.Rollback, _Mapping]] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ("experiment",)
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    def __init__(self, experiment: _Optional[str] = ...) -> None: ...

class Estimate(_message.Message):
    __slots__ = ("value", "low", "high", "spread", "identified", "at_limit", "is_lower_bound")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    SPREAD_FIELD_NUMBER: _ClassVar[int]
    IDENTIFIED_FIELD_NUMBER: _ClassVar[int]
    AT_LIMIT_FIELD_NUMBER: _ClassVar[int]
    IS_LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    value: float
    low: float
    high: float
    spread: float
    identified: bool
    at_limit: bool
    is_lower_bound: bool
    def __init__(self, value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., spread: _Optional[float] = ..., identified: bool = ..., at_limit: bool = ..., is_lower_bound: bool = ...) -> None: ...

class Combination(_message.Message):
    __slots__ = ("formula", "names", "value", "low", "high")
    FORMULA_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    formula: str
    names: _containers.RepeatedScalarFieldContainer[str]
    value: float
    low: float
    high: float
    def __init__(self, formula: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("time", "measurement", "summary")
    TIME_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    time: float
    measurement: str
    summary: str
    def __init__(self, time: _Optional[float] = ..., measurement: _Optional[str] = ..., summary: _Optional[str] = ...) -> None: ...

class RobotStatus(_message.Message):
    __slots__ = ("measurements", "episodes", "successes", "estimates", "changes")
    class EstimatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Estimate
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Estimate, _Mapping]] = ...) -> None: ...
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    ESTIMATES_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    measurements: int
    episodes: int
    successes: int
    estimates: _containers.MessageMap[str, Estimate]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    def __init__(self, measurements: _Optional[int] = ..., episodes: _Optional[int] = ..., successes: _Optional[int] = ..., estimates: _Optional[_Mapping[str, Estimate]] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ...) -> None: ...

class Performance(_message.Message):
    __slots__ = ("low", "high", "episodes", "success_rate", "success_low", "success_high", "mean_return", "return_low", "return_high")
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_RATE_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_LOW_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_HIGH_FIELD_NUMBER: _ClassVar[int]
    MEAN_RETURN_FIELD_NUMBER: _ClassVar[int]
    RETURN_LOW_FIELD_NUMBER: _ClassVar[int]
    RETURN_HIGH_FIELD_NUMBER: _ClassVar[int]
    low: float
    high: float
    episodes: int
    success_rate: float
    success_low: float
    success_high: float
    mean_return: float
    return_low: float
    return_high: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ..., episodes: _Optional[int] = ..., success_rate: _Optional[float] = ..., success_low: _Optional[float] = ..., success_high: _Optional[float] = ..., mean_return: _Optional[float] = ..., return_low: _Optional[float] = ..., return_high: _Optional[float] = ...) -> None: ...

class Side(_message.Message):
    __slots__ = ("reason", "conflict", "performance")
    REASON_FIELD_NUMBER: _ClassVar[int]
    CONFLICT_FIELD_NUMBER: _ClassVar[int]
    PERFORMANCE_FIELD_NUMBER: _ClassVar[int]
    reason: str
    conflict: bool
    performance: Performance
    def __init__(self, reason: _Optional[str] = ..., conflict: bool = ..., performance: _Optional[_Union[Performance, _Mapping]] = ...) -> None: ...

class ParameterStatus(_message.Message):
    __slots__ = ("name", "low", "high", "center", "limits", "scale", "estimate", "no_effect", "sides", "bins")
    class Sides(_message.Message):
        __slots__ = ("low", "high")
        LOW_FIELD_NUMBER: _ClassVar[int]
        HIGH_FIELD_NUMBER: _ClassVar[int]
        low: Side
        high: Side
        def __init__(self, low: _Optional[_Union[Side, _Mapping]] = ..., high: _Optional[_Union[Side, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    CENTER_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    NO_EFFECT_FIELD_NUMBER: _ClassVar[int]
    SIDES_FIELD_NUMBER: _ClassVar[int]
    BINS_FIELD_NUMBER: _ClassVar[int]
    name: str
    low: float
    high: float
    center: float
    limits: _containers.RepeatedScalarFieldContainer[float]
    scale: str
    estimate: Estimate
    no_effect: bool
    sides: ParameterStatus.Sides
    bins: _containers.RepeatedCompositeFieldContainer[Performance]
    def __init__(self, name: _Optional[str] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., center: _Optional[float] = ..., limits: _Optional[_Iterable[float]] = ..., scale: _Optional[str] = ..., estimate: _Optional[_Union[Estimate, _Mapping]] = ..., no_effect: bool = ..., sides: _Optional[_Union[ParameterStatus.Sides, _Mapping]] = ..., bins: _Optional[_Iterable[_Union[Performance, _Mapping]]] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ("experiment", "version", "cause", "parameters", "episodes", "steps", "measurements", "pending_measurements", "held_measurements", "success_rate", "center_success_rate", "mean_return", "episodes_per_second", "steps_per_second", "frozen", "max_margin", "combinations", "robots", "forecast", "success_low", "success_high", "limits_success_rate", "limits_success_low", "limits_success_high")
    class RobotsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: RobotStatus
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[RobotStatus, _Mapping]] = ...) -> None: ...
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    PENDING_MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    HELD_MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_RATE_FIELD_NUMBER: _ClassVar[int]
    CENTER_SUCCESS_RATE_FIELD_NUMBER: _ClassVar[int]
    MEAN_RETURN_FIELD_NUMBER: _ClassVar[int]
    EPISODES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    STEPS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    MAX_MARGIN_FIELD_NUMBER: _ClassVar[int]
    COMBINATIONS_FIELD_NUMBER: _ClassVar[int]
    ROBOTS_FIELD_NUMBER: _ClassVar[int]
    FORECAST_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_LOW_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_HIGH_FIELD_NUMBER: _ClassVar[int]
    LIMITS_SUCCESS_RATE_FIELD_NUMBER: _ClassVar[int]
    LIMITS_SUCCESS_LOW_FIELD_NUMBER: _ClassVar[int]
    LIMITS_SUCCESS_HIGH_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    version: int
    cause: str
    parameters: _containers.RepeatedCompositeFieldContainer[ParameterStatus]
    episodes: int
    steps: int
    measurements: int
    pending_measurements: int
    held_measurements: int
    success_rate: float
    center_success_rate: float
    mean_return: float
    episodes_per_second: float
    steps_per_second: float
    frozen: bool
    max_margin: float
    combinations: _containers.RepeatedCompositeFieldContainer[Combination]
    robots: _containers.MessageMap[str, RobotStatus]
    forecast: Forecast
    success_low: float
    success_high: float
    limits_success_rate: float
    limits_success_low: float
    limits_success_high: float
    def __init__(self, experiment: _Optional[str] = ..., version: _Optional[int] = ..., cause: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[ParameterStatus, _Mapping]]] = ..., episodes: _Optional[int] = ..., steps: _Optional[int] = ..., measurements: _Optional[int] = ..., pending_measurements: _Optional[int] = ..., held_measurements: _Optional[int] = ..., success_rate: _Optional[float] = ..., center_success_rate: _Optional[float] = ..., mean_return: _Optional[float] = ..., episodes_per_second: _Optional[float] = ..., steps_per_second: _Optional[float] = ..., frozen: bool = ..., max_margin: _Optional[float] = ..., combinations: _Optional[_Iterable[_Union[Combination, _Mapping]]] = ..., robots: _Optional[_Mapping[str, RobotStatus]] = ..., forecast: _Optional[_Union[Forecast, _Mapping]] = ..., success_low: _Optional[float] = ..., success_high: _Optional[float] = ..., limits_success_rate: _Optional[float] = ..., limits_success_low: _Optional[float] = ..., limits_success_high: _Optional[float] = ...) -> None: ...

class Forecast(_message.Message):
    __slots__ = ("success_rate", "low", "high", "within", "step", "simulated", "real_episodes", "measured", "unmeasured", "refusals")
    class Chance(_message.Message):
        __slots__ = ("attempts", "success_rate", "low", "high")
        ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
        SUCCESS_RATE_FIELD_NUMBER: _ClassVar[int]
        LOW_FIELD_NUMBER: _ClassVar[int]
        HIGH_FIELD_NUMBER: _ClassVar[int]
        attempts: int
        success_rate: float
        low: float
        high: float
        def __init__(self, attempts: _Optional[int] = ..., success_rate: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...
    class SimulatedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class RefusalsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SUCCESS_RATE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    REAL_EPISODES_FIELD_NUMBER: _ClassVar[int]
    MEASURED_FIELD_NUMBER: _ClassVar[int]
    UNMEASURED_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    success_rate: float
    low: float
    high: float
    within: _containers.RepeatedCompositeFieldContainer[Forecast.Chance]
    step: int
    simulated: _containers.ScalarMap[str, float]
    real_episodes: float
    measured: _containers.RepeatedScalarFieldContainer[str]
    unmeasured: _containers.RepeatedScalarFieldContainer[str]
    refusals: _containers.ScalarMap[str, str]
    def __init__(self, success_rate: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., within: _Optional[_Iterable[_Union[Forecast.Chance, _Mapping]]] = ..., step: _Optional[int] = ..., simulated: _Optional[_Mapping[str, float]] = ..., real_episodes: _Optional[float] = ..., measured: _Optional[_Iterable[str]] = ..., unmeasured: _Optional[_Iterable[str]] = ..., refusals: _Optional[_Mapping[str, str]] = ...) -> None: ...

class GetPolicyRequest(_message.Message):
    __slots__ = ("experiment",)
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    def __init__(self, experiment: _Optional[str] = ...) -> None: ...

class Policy(_message.Message):
    __slots__ = ("npz",)
    NPZ_FIELD_NUMBER: _ClassVar[int]
    npz: bytes
    def __init__(self, npz: _Optional[bytes] = ...) -> None: ...

class GetRandomizationRequest(_message.Message):
    __slots__ = ("experiment",)
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    def __init__(self, experiment: _Optional[str] = ...) -> None: ...

class Randomization(_message.Message):
    __slots__ = ("parameters", "fixed", "success_return")
    class Parameter(_message.Message):
        __slots__ = ("name", "limits", "nominal", "scale", "targets")
        class TargetsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: float
            def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
        NAME_FIELD_NUMBER: _ClassVar[int]
        LIMITS_FIELD_NUMBER: _ClassVar[int]
        NOMINAL_FIELD_NUMBER: _ClassVar[int]
        SCALE_FIELD_NUMBER: _ClassVar[int]
        TARGETS_FIELD_NUMBER: _ClassVar[int]
        name: str
        limits: _containers.RepeatedScalarFieldContainer[float]
        nominal: float
        scale: str
        targets: _containers.ScalarMap[str, float]
        def __init__(self, name: _Optional[str] = ..., limits: _Optional[_Iterable[float]] = ..., nominal: _Optional[float] = ..., scale: _Optional[str] = ..., targets: _Optional[_Mapping[str, float]] = ...) -> None: ...
    class FixedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_RETURN_FIELD_NUMBER: _ClassVar[int]
    parameters: _containers.RepeatedCompositeFieldContainer[Randomization.Parameter]
    fixed: _containers.ScalarMap[str, float]
    success_return: float
    def __init__(self, parameters: _Optional[_Iterable[_Union[Randomization.Parameter, _Mapping]]] = ..., fixed: _Optional[_Mapping[str, float]] = ..., success_return: _Optional[float] = ...) -> None: ...

class AssignRequest(_message.Message):
    __slots__ = ("experiment", "count", "packed")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    count: int
    packed: bool
    def __init__(self, experiment: _Optional[str] = ..., count: _Optional[int] = ..., packed: bool = ...) -> None: ...

class Assignment(_message.Message):
    __slots__ = ("id", "values", "seed", "version", "evaluation")
    ID_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    id: int
    values: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    version: int
    evaluation: bool
    def __init__(self, id: _Optional[int] = ..., values: _Optional[_Iterable[float]] = ..., seed: _Optional[int] = ..., version: _Optional[int] = ..., evaluation: bool = ...) -> None: ...

class AssignResponse(_message.Message):
    __slots__ = ("names", "assignments", "packed_values")
    NAMES_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENTS_FIELD_NUMBER: _ClassVar[int]
    PACKED_VALUES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    assignments: _containers.RepeatedCompositeFieldContainer[Assignment]
    packed_values: bytes
    def __init__(self, names: _Optional[_Iterable[str]] = ..., assignments: _Optional[_Iterable[_Union[Assignment, _Mapping]]] = ..., packed_values: _Optional[bytes] = ...) -> None: ...

class EpisodeResult(_message.Message):
    __slots__ = ("id", "success", "episode_return", "steps", "explored", "without_success", "episode")
    ID_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    EPISODE_RETURN_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    EXPLORED_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_SUCCESS_FIELD_NUMBER: _ClassVar[int]
    EPISODE_FIELD_NUMBER: _ClassVar[int]
    id: int
    success: bool
    episode_return: float
    steps: int
    explored: bool
    without_success: bool
    episode: int
    def __init__(self, id: _Optional[int] = ..., success: bool = ..., episode_return: _Optional[float] = ..., steps: _Optional[int] = ..., explored: bool = ..., without_success: bool = ..., episode: _Optional[int] = ...) -> None: ...

class ReportRequest(_message.Message):
    __slots__ = ("experiment", "results")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    results: _containers.RepeatedCompositeFieldContainer[EpisodeResult]
    def __init__(self, experiment: _Optional[str] = ..., results: _Optional[_Iterable[_Union[EpisodeResult, _Mapping]]] = ...) -> None: ...

class ReportResponse(_message.Message):
    __slots__ = ("counted", "refusals")
    COUNTED_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    counted: int
    refusals: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, counted: _Optional[int] = ..., refusals: _Optional[_Iterable[str]] = ...) -> None: ...

class AbandonRequest(_message.Message):
    __slots__ = ("experiment", "ids")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, experiment: _Optional[str] = ..., ids: _Optional[_Iterable[int]] = ...) -> None: ...

class AbandonResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
