"""Which columns the arguments and parameters of a fit mean."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordboost.frames import Source, check_column_types, check_not_empty, open_source
from ordboost.frames.suggestions import suggest

Columns = dict[str, Any]  # targets by name, not yet read
ROLES = ("time_column", "group_column", "offset_column", "exposure_column", "event_column")


@dataclass(frozen=True)
class Roles:
    """What the columns are for. They are given by name or position, and `resolved` turns them all into names."""

    task: str = "regression"  # or "classification" or "ranking"
    time_column: Any = None
    group_column: Any = None
    offset_column: Any = None
    exposure_column: Any = None
    event_column: Any = None
    column_types: Any = None
    monotone_constraints: Any = None
    interaction_constraints: Any = None  # lists of columns that may act together. [] allows none, and None all
    class_weight: Any = None

    @property
    def columns(self) -> dict[str, Any]:
        """The columns that have a role, by parameter."""
        return {role: key for role in ROLES if (key := getattr(self, role)) is not None}

    def resolved(self, names: Sequence[str]) -> Roles:
        named = {role: column_name(key, names, role) for role, key in self.columns.items()}
        if (exposure := named.get("exposure_column")) is not None and exposure == named.get("offset_column"):
            raise ValueError(f"The column {exposure!r} is both exposure_column and offset_column. Give it one role.")
        kinds = {name: "ignore" for name in named.values() if name != named.get("time_column")}
        kinds |= check_column_types(self.column_types, names)
        signs = _monotone_signs(self.monotone_constraints, names, kinds)
        sets = _interacting_sets(self.interaction_constraints, names, kinds)
        return replace(self, column_types=kinds, monotone_constraints=signs, interaction_constraints=sets, **named)


def input_names(source: Source, y: Any, sample_weight: Any, column_types: Any = None) -> list[str]:
    """The columns that are neither targets nor weights. A struct is its fields, unless it is declared as a whole."""
    taken = {*names_in(y, source), *names_in(sample_weight, source)}
    whole = {*taken, *map(str, column_types if isinstance(column_types, Mapping) else ())}
    names = [name for name in source.names_with_fields(whole) if name not in taken]
    check_not_empty(source.n_rows, len(names))
    return names


def names_in(y: Any, source: Source) -> list[str]:
    """The columns that `y` names, or none if it holds the values themselves. Any label of a frame is a name."""
    if isinstance(y, str) or (source.labelled and _is_label(y) and str(y) in source.positions):
        return [str(y)]
    if not isinstance(y, list | tuple) or not 0 < len(y) != source.n_rows or not all(map(_is_label, y)):
        return []
    known = [str(label) in source.positions for label in y]
    is_text = all(isinstance(label, str) for label in y)  # then one known name is enough, and a misspelt one is refused
    return list(map(str, y)) if (any(known) if is_text else all(known) and len(set(y)) == len(y)) else []


def _is_label(key: Any) -> bool:
    if isinstance(key, tuple):  # of a MultiIndex
        return all(map(_is_label, key))
    return isinstance(key, str) or (key is not None and not hasattr(key, "__len__"))


def warn_if_reordered(X: Any, **arguments: Any) -> None:
    """Rows are paired by position, as in scikit-learn, although pandas would pair them by index."""
    for name, values in arguments.items():
        ours, theirs = (own.index if hasattr(own, "iloc") else None for own in (X, values))
        if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
            continue
        if ours.isin(theirs).all() and theirs.isin(ours).all():
            warnings.warn(
                f"{name} has the same index as X, but in another order. Rows are paired by position. "
                f"To pair them by index, pass {name}.loc[X.index].",
                stacklevel=2,
            )


def target_columns(y: Any, source: Source) -> Columns:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None. Give values or a column's name.")
    if names := names_in(y, source):
        return {name: source.column(name) for name in names}
    if np.isscalar(y):
        source.column(str(y))  # refuses it as the name of no column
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
    weight_name = sample_weight if names_in(sample_weight, learning) else None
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


def _monotone_signs(constraints: Any, names: Sequence[str], kinds: Mapping[str, str]) -> dict[str, int]:
    if constraints is None:
        return {}
    if not isinstance(constraints, Mapping):
        if len(constraints) != len(names):
            raise ValueError(f"monotone_constraints has {len(constraints)} signs for {len(names)} columns.")
        constraints = dict(zip(names, constraints, strict=True))
    signs = {column_name(key, names, "monotone_constraints"): int(sign) for key, sign in constraints.items()}
    signs = {name: sign for name, sign in signs.items() if sign}
    _check_features(signs, kinds, "monotone_constraints")
    return signs


def _interacting_sets(constraints: Any, names: Sequence[str], kinds: Mapping[str, str]) -> list[list[str]] | None:
    """Sorted, and without lists of one column, which acts alone anyway."""
    if constraints is None:
        return None
    sets = {tuple(sorted({column_name(key, names, "interaction_constraints") for key in own})) for own in constraints}
    _check_features(sorted(set().union(*sets)), kinds, "interaction_constraints")
    return [list(own) for own in sorted(sets) if len(own) > 1]


def _check_features(names: Iterable[str], kinds: Mapping[str, str], parameter: str) -> None:
    if unread := [name for name in names if kinds.get(name) == "ignore"]:
        raise ValueError(f"{parameter} names {unread[0]!r}, which is not a feature.")
