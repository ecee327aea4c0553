"""Find names among known ones: as they are spelt, or else in another spelling that only one of them fits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import blank_out, from_numpy, from_strings, select, to_numpy
from ordboost.frames.lazy import lazy
from ordboost.frames.numbers import level_names, to_plain, without_unit

_ORDINARY = dict(zip("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---", strict=True))
_TYPOGRAPHY = re.compile(f"[{''.join(_ORDINARY)}]")  # searching is much faster than str.translate


def one_form(text: str) -> str:
    """Compose accents, and make non-breaking spaces, full-width letters, curly quotes and dashes ordinary."""
    return _TYPOGRAPHY.sub(lambda found: _ORDINARY[found[0]], unicodedata.normalize("NFKC", text))


def one_case(text: str) -> str:
    """Fold letter case too. Going through capitals, and dropping a second dot, lets the Turkish i's meet."""
    return one_form(one_form(text).upper().casefold().replace("i\u0307", "i"))


def plain_names(names: pa.Array, decimal: str, unit: str) -> pa.Array:
    """Write numbers and truth values as they are spelt when they come typed."""
    names = without_unit(names, unit)
    return level_names(to_plain(names, decimal) if decimal == "," else names)


def _forms_and_cases(names: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Apply `one_form` and `one_case`. Only text beyond ASCII needs Python."""
    lowered, beyond = pc.ascii_lower(names), ~to_numpy(pc.string_is_ascii(names))
    if not beyond.any():
        return names, lowered
    texts, mask = select(names, beyond).to_pylist(), from_numpy(beyond)
    forms, cases = from_strings(map(one_form, texts)), from_strings(map(one_case, texts))
    return pc.replace_with_mask(names, mask, forms), pc.replace_with_mask(lowered, mask, cases)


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

    def find(self, names: pa.Array) -> np.ndarray:
        """Return each name's position, or -1, in an array of its own."""
        if len(names) * 10 < len(self.names):  # Arrow would hash every known name on each call
            position = self.positions.get
            return np.array([position(name, -1) for name in names.to_pylist()], np.int32)
        return to_numpy(pc.call_function("index_in", [names], self._lookup), -1).copy()

    def respelt(self, names: pa.Array) -> Index:
        """Index other spellings of the names, leaving out any that two of them share."""
        if names.equals(self.names):
            return self
        ids = to_numpy(names.dictionary_encode().indices)
        return Index(blank_out(names, np.bincount(ids)[ids] > 1))


class Respellings:
    """Levels in plain spelling and one Unicode form, and then in one letter case as well."""

    def __init__(self, levels: Index, decimal: str, unit: str) -> None:
        self.by_form, self.by_case = map(levels.respelt, _forms_and_cases(plain_names(levels.names, decimal, unit)))

    def find(self, plain: pa.Array) -> np.ndarray:
        """Return the position of the only level that fits each of some `plain_names`, or -1."""
        forms, cases = _forms_and_cases(plain)
        by_case = self.by_case.find(cases)
        # Form alone can tell more only where levels differ just in case.
        return np.maximum(self.by_form.find(forms), by_case) if self.by_case.names.null_count else by_case

    def find_one(self, plain: str) -> int:
        place = self.by_case.positions.get(plain.lower() if plain.isascii() else one_case(plain), -1)
        return self.by_form.positions.get(one_form(plain), -1) if place < 0 and self.by_case.names.null_count else place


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
