"""Read the arguments of `fit` into rows with their targets, weights, offsets and groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordboost.frames import Source, open_source
from ordboost.frames.detection import suggest

Columns = dict[str, Any]  # targets by name, not yet read


@dataclass(frozen=True)
class Rows:
    source: Source
    target_names: list[str]
    targets: np.ndarray  # (rows, targets): values, or places in `classes`
    classes: np.ndarray | None
    weights: np.ndarray | None
    offsets: np.ndarray | None = None
    times: np.ndarray | None = None
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: np.ndarray) -> "Rows":
        arrays = {name: getattr(self, name) for name in ("targets", "weights", "offsets", "times", "groups")}
        taken = {name: values[rows] for name, values in arrays.items() if values is not None}
        return replace(self, source=self.source.take(rows), **taken)

    def given_targets(self) -> np.ndarray:
        """The targets as a user would pass them."""
        targets = self.targets if self.classes is None else self.classes[self.targets]
        return targets[:, 0] if targets.shape[1] == 1 else targets

    def weighty(self) -> "Rows":
        """Without the rows of zero weight."""
        return self if self.weights is None or self.weights.all() else self.take(np.flatnonzero(self.weights))


def names_in(y: Any, source: Source) -> list[str]:
    """The columns that `y` names, or none if it holds the values themselves."""
    if isinstance(y, str):
        return [y]
    is_text = isinstance(y, list | tuple) and 0 < len(y) != source.n_rows and all(isinstance(name, str) for name in y)
    return list(y) if is_text and any(name in source.positions for name in y) else []


def target_columns(y: Any, source: Source) -> Columns:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None. Give values or a column's name.")
    if names := names_in(y, source):
        return {name: source.column(name) for name in names}
    is_nested = isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple | np.ndarray)
    if is_nested or (hasattr(y, "__array__") and not hasattr(y, "shape") and not hasattr(y, "type")):
        y = np.asarray(y)
    if len(getattr(y, "shape", ())) == 2 and not hasattr(y, "toarray"):
        table = open_source(y)
        if not table.names:
            raise ValueError("The target y has no columns.")
        return {name if table.labelled else f"y{place}": table.column(name) for place, name in enumerate(table.names)}
    name = getattr(y, "name", None)
    return {name if name and isinstance(name, str) else "y": y}


def split_eval_set(eval_set: Any, y: Any, sample_weight: Any, learning: Source) -> tuple[Any, Any, Any]:
    """Return an eval_set's table, target and weights. Columns that `fit` was given by name are named here too."""
    if isinstance(eval_set, list) and eval_set and all(isinstance(one, tuple) for one in eval_set):
        if len(eval_set) > 1:
            raise ValueError(f"eval_set takes one set, got {len(eval_set)}. Pass the one that should stop the fit.")
        eval_set = eval_set[0]
    weight_name = sample_weight if isinstance(sample_weight, str) else None
    if isinstance(eval_set, tuple | list):
        if len(eval_set) not in (2, 3):
            raise ValueError(f"eval_set must be (X, y) or (X, y, sample_weight), got {len(eval_set)} items.")
        return eval_set[0], eval_set[1], eval_set[2] if len(eval_set) == 3 else weight_name
    if not names_in(y, learning):
        raise ValueError("eval_set must be (X, y), unless the target is given by its column's name.")
    return eval_set, y, weight_name


def column_name(key: Any, names: Sequence[str], parameter: str) -> str:
    """The column that a parameter means: by name, or by position."""
    if str(key) in names:
        return str(key)
    if isinstance(key, int | np.integer) and 0 <= key < len(names):
        return names[int(key)]
    raise ValueError(f"{parameter} names {key!r}, which is not among the input columns.{suggest(str(key), names)}")


def monotone_signs(constraints: Any, names: Sequence[str], kinds: Mapping[str, str]) -> dict[str, int]:
    if constraints is None:
        return {}
    if not isinstance(constraints, Mapping):
        if len(constraints) != len(names):
            raise ValueError(f"monotone_constraints has {len(constraints)} signs for {len(names)} columns.")
        constraints = dict(zip(names, constraints, strict=True))
    signs = {column_name(key, names, "monotone_constraints"): int(sign) for key, sign in constraints.items()}
    if unread := [name for name, sign in signs.items() if sign and kinds.get(name) == "ignore"]:
        raise ValueError(f"monotone_constraints names {unread[0]!r}, which is not a feature.")
    return {name: sign for name, sign in signs.items() if sign}
