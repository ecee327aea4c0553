"""What a model remembers of its fit. It is plain JSON, and `predict` needs none of it."""

import types
from dataclasses import dataclass, field, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

ESTIMATOR_NAMES = {
    "classification": "OrdBoostClassifier",
    "regression": "OrdBoostRegressor",
    "ranking": "OrdBoostRanker",
}


@dataclass(frozen=True)
class MemberRecord:
    weight: float  # its share of the raw score, which its leaves already include
    settings: dict[str, Any]


@dataclass(frozen=True)
class HeldOut:
    metric: str
    score: float | None
    rows: int
    on: str
    shuffled_score: float | None = None  # on random folds, where `on` is something harder

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None or name == "score"}

    def __str__(self) -> str:
        where = {"eval_set": "rows of the eval set", "folds": "rows", "new groups": "rows of new groups"}
        text = f"{self.score or 0:.5g} on {self.rows:,} {where.get(self.on, self.on)}"
        return text if self.shuffled_score is None else f"{text}, and {self.shuffled_score:.5g} on shuffled rows"


@dataclass(frozen=True)
class RowMarks:
    """Hashes of some of one fit's learning rows, by which a warm start can tell that it meets them again."""

    fields: list[int]
    hashes: list[int]
    below: int  # every learning row with a lower hash is among them


@dataclass(frozen=True)
class Histogram:
    """The training rows' shares: missing, up to each border, past the last, and then unseen levels or words."""

    n_rows: int
    field: int | None  # whose values or codes the borders cut; None for a score, or where only gaps are compared
    borders: list[float]
    shares: list[float]

    def __post_init__(self) -> None:
        if len(self.shares) != len(self.borders) + 3:
            raise TypeError("A histogram's shares do not match its borders.")


@dataclass(frozen=True)
class Baseline:
    """What drift is measured against."""

    columns: dict[str, Histogram]
    scores: list[Histogram]


@dataclass(frozen=True)
class Pair:
    column: str
    other_column: str
    strength: float  # of their interaction, as a share of all columns' importance


@dataclass(frozen=True)
class FitRecord:
    """A model that no estimator made has the defaults."""

    task: str = ""
    params: dict[str, Any] = field(default_factory=dict)  # as given
    settings: dict[str, Any] = field(default_factory=dict)  # the values that the fit used
    targets: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # the time, group and offset columns, by parameter
    column_types: dict[str, str] = field(default_factory=dict)
    monotone_signs: dict[str, int] = field(default_factory=dict)
    interaction_sets: list[list[str]] | None = None
    n_rows: int = 0
    held_out: HeldOut | None = None
    curves: dict[str, list[float | None]] = field(default_factory=dict)
    row_marks: list[RowMarks] | None = None  # of each fit so far; None if any lacks them
    traffic: dict[str, float] | None = None  # of a fit on a cluster
    importances: list[float] = field(default_factory=list)  # of each column, where the fit measured them
    pairs: list[Pair] | None = None  # the strongest first, where the fit measured them
    baseline: Baseline | None = None


def typed(value: Any, kind: Any) -> Any:
    """An untrusted JSON value as the annotation `kind` describes it. Raises TypeError if it is something else."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is types.UnionType:
        return None if value is None else typed(value, inner[0])
    if origin is list and type(value) is list:
        return [typed(own, inner[0]) for own in value]
    if origin is dict and type(value) is dict:
        return {key: typed(own, inner[1]) for key, own in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and type(value) is dict:
        if (hints := get_type_hints(kind)).keys() >= value.keys():  # an absent entry takes its default, if it has one
            return kind(**{name: typed(own, hints[name]) for name, own in value.items()})
    elif kind is Any or type(value) is kind or (kind is float and type(value) is int):
        return value
    raise TypeError(f"{type(value).__name__} in place of {kind}")
