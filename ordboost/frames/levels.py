"""Find names among known ones: as they are spelt, or else in another spelling that only one of them fits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import to_numpy
from ordboost.frames.lazy import lazy
from ordboost.frames.numbers import level_names, to_plain, without_unit

_ORDINARY = dict(zip("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---", strict=True))
_TYPOGRAPHY = re.compile(f"[{''.join(_ORDINARY)}]")  # searching is much faster than str.translate


def one_form(text: str) -> str:
    """Compose accents, and make non-breaking spaces, full-width letters, curly quotes and dashes ordinary."""
    return _TYPOGRAPHY.sub(lambda found: _ORDINARY[found[0]], unicodedata.normalize("NFKC", text))


def one_case(text: str) -> str:
    """Fold letter case too. Going through capitals, and dropping a second dot, lets the Turkish i's meet."""
    return text.lower() if text.isascii() else one_form(one_form(text).upper().casefold().replace("i\u0307", "i"))


def plain_names(names: pa.Array, decimal: str, unit: str) -> pa.Array:
    """Write numbers and truth values as they are spelt when they come typed."""
    names = without_unit(names, unit)
    return level_names(to_plain(names, decimal) if decimal == "," else names)


class Index:
    """The positions of distinct names."""

    def __init__(self, names: pa.Array) -> None:
        self.names = names

    @lazy
    def positions(self) -> dict[str, int]:
        return dict(zip(self.names.to_pylist(), range(len(self.names)), strict=True))

    @lazy
    def _lookup(self) -> pc.SetLookupOptions:
        return pc.SetLookupOptions(self.names)

    def known(self, names: Iterable[str]) -> list[int]:
        """The positions of those that have one, ascending."""
        return sorted(own for own in map(self.positions.get, names) if own is not None)

    def find(self, names: pa.Array) -> np.ndarray:
        """Return each name's position, or -1, in an array of its own."""
        if len(names) * 10 < len(self.names):  # Arrow would hash every known name on each call
            position = self.positions.get
            return np.array([position(name, -1) for name in names.to_pylist()], np.int32)
        return to_numpy(pc.call_function("index_in", [names], self._lookup), -1).copy()


class Respellings:
    """Levels in plain spelling and one letter case, and for those that differ just in case, in one Unicode form."""

    def __init__(self, levels: pa.Array, decimal: str, unit: str) -> None:
        plain = plain_names(levels, decimal, unit).to_pylist()
        self.by_case = _positions(map(one_case, plain))
        self.by_form = _positions(map(one_form, plain)) if len(self.by_case) < len(plain) else {}

    def find(self, plain: str) -> int:
        """Return the position of the only level that fits one of some `plain_names`, or -1."""
        if (place := self.by_case.get(one_case(plain))) is None:
            return -1
        return place if place >= 0 else self.by_form.get(one_form(plain), -1)


def _positions(names: Iterable[str]) -> dict[str, int]:
    """-1 for a name that comes twice."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        positions[name] = -1 if name in positions else position
    return positions


def match_headers(wanted: Collection[str], given: Collection[str]) -> dict[str, str]:
    """Return the given name for each wanted one that has exactly one: itself, or else trimmed, or in another case."""
    found = {name: name for name in wanted if name in given}
    for key in (str.strip, lambda name: one_case(name.strip())):
        if len(found) < len(wanted):
            absent, taken = {name: key(name) for name in wanted if name not in found}, set(found.values())
            spare = [(key(name), name) for name in given if name not in taken]
            n_absent, n_spare, by_key = Counter(absent.values()), Counter(own for own, _ in spare), dict(spare)
            found |= {name: by_key[own] for name, own in absent.items() if n_absent[own] == n_spare[own] == 1}
    return found
