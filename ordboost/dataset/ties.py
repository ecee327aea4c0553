"""Which rows of a sample are equal in which columns, and the sets of columns that tend to be equal together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ordboost.features.table import dense_numbers, places_among
from ordboost.frames import SparseNumbers, Values, Vectors, Words
from ordboost.frames.buffers import from_numpy, to_numpy
from ordboost.frames.lazy import lazy

_FEWEST_ROWS = 10_000
_ROWS_A_ROOT = 70  # a sample of 70 sqrt(n) rows holds 2,450 pairs of a table that was loaded twice, whatever n is
_MOST_COLUMNS = 256  # enough to tell rows apart, even in one-hot form
_STARTS = 5  # searches that leave out more and more of the finest columns, and as many that leave some out at random
_CHANCE_TWINS = 0.02  # a row, in the columns that a search starts from: well under the share of copies that matters
_MOST_PAIRS = 500  # that a search compares; they give a column's agreement to within about 1%
_CLOSEST_PAIRS = 20  # among which a few copies stand out from many pairs that are equal by chance
_PARTED = 0.1  # a column goes with the others if it parts at most this share of the pairs that it would by chance

Key = tuple[int, ...]  # places of columns, ascending


class Ties(NamedTuple):
    """The rows that are equal in something."""

    codes: np.ndarray  # of each row
    counts: np.ndarray  # of each code

    @classmethod
    def of(cls, values: np.ndarray) -> Ties:
        codes = to_numpy(from_numpy(values).dictionary_encode().indices)
        return cls(codes, np.bincount(codes))

    @property
    def twins(self) -> np.ndarray:
        """How many other rows equal each row."""
        return self.counts.take(self.codes) - 1

    @property
    def chance(self) -> float:
        """That two rows are equal."""
        return int(self.counts @ (self.counts - 1)) / max(len(self.codes) * (len(self.codes) - 1), 1)

    @property
    def examples(self) -> np.ndarray:
        """A row of each code."""
        rows = np.empty(len(self.counts), np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    def within(self, other: Ties) -> Ties:
        return Ties.of(self.codes.astype(np.int64) * len(other.counts) + other.codes)


class TiedSample:
    """Rows in random order. It is shown each column as that is read, because bins would make unequal rows equal."""

    def __init__(self, n_rows: int, n_columns: int, n_all_rows: int) -> None:
        """The table's `n_rows` may themselves be a sample of `n_all_rows`."""
        size = min(n_rows, max(_FEWEST_ROWS, int(_ROWS_A_ROOT * n_all_rows**0.5)))
        self.rows = np.random.default_rng(0).choice(n_rows, size, replace=False)
        self.n_all_rows, self._stride = n_all_rows, -(-n_columns // _MOST_COLUMNS)
        self.columns: dict[int, Ties] = {}  # those in which some rows are equal, but not all
        self.values: dict[int, np.ndarray] = {}  # of each of their codes
        self.all_distinct: set[int] = set()
        self._n_rows, self._multipliers = n_rows, np.random.default_rng(0).integers(1 << 62, size=n_columns)
        self._terms: dict[int, np.ndarray] = {}  # of each sparse column: places, and what it adds to their hashes

    def look_at(self, column: int, fields: Sequence[Values]) -> None:
        """A column's first field stands for it."""
        if column % self._stride or not fields or isinstance(fields[0], Words | Vectors):
            return
        if isinstance(fields[0], SparseNumbers) and len(fields[0].rows) < len(self.rows):
            ties, values = self._sparse_ties(column, fields[0])
        else:
            ties = Ties.of(values := dense_numbers(fields[0]).take(self.rows))
            values = values[ties.examples]
        if len(ties.counts) == len(self.rows):
            self.all_distinct.add(column)
        elif len(ties.counts) > 1:
            self.columns[column], self.values[column] = ties, values

    @lazy
    def _places(self) -> np.ndarray:
        return places_among(self.rows, self._n_rows)

    def _sparse_ties(self, column: int, numbers: SparseNumbers) -> tuple[Ties, np.ndarray]:
        """Zero gets the code 0, and each code's value is returned too."""
        places = self._places.take(numbers.rows)
        is_drawn = (places >= 0) & (numbers.values != 0)
        places, stored = places[is_drawn], numbers.values[is_drawn]
        own, codes = Ties.of(stored), np.zeros(len(self.rows), np.int32)
        codes[places] = own.codes + 1
        self._terms[column] = np.array([places, codes[places] * self._multipliers[column]])
        return Ties(codes, np.append(len(codes) - len(stored), own.counts)), np.append(0, stored[own.examples])

    def joint(self, key: Sequence[int]) -> Ties:
        if len(key) == 1:
            return self.columns[key[0]]
        hashes = np.zeros(len(self.rows), np.int64)
        if sparse := [self._terms[column] for column in key if column in self._terms]:
            np.add.at(hashes, *np.concatenate(sparse, axis=1))
        for column in key:
            if column not in self._terms:
                hashes += self.columns[column].codes * self._multipliers[column]
        return Ties.of(hashes)

    def chance_twins(self, key: Key) -> np.ndarray:
        """How many rows of the whole table would equal each row, if the key's columns were independent."""
        expected = np.full(len(self.rows), float(self.n_all_rows))
        for column in key:
            expected *= (self.columns[column].counts / len(self.rows)).take(self.columns[column].codes)
        return expected

    def keys(self) -> list[Key]:
        """Start from just enough fine columns that few rows are equal in them by chance."""
        rng, chances = np.random.default_rng(0), self._chances()
        finest = np.argsort(chances, kind="stable")
        starts = [finest[first:] for first in range(_STARTS)]
        starts += [finest[rng.random(len(finest)) < 2 / 3] for _ in range(_STARTS)]
        enough = (own[: 1 + (self.n_all_rows * np.cumprod(chances[own]) > _CHANCE_TWINS).sum()] for own in starts)
        columns = np.array(sorted(self.columns))
        distinct = dict.fromkeys(tuple(columns[own].tolist()) for own in enough if len(own))
        return [key for start in distinct for key in self.keys_of(self.joint(start), chances)]

    def keys_of(self, ties: Ties, chances: np.ndarray | None = None) -> list[Key]:
        """The columns that these equal rows have in common, and those that the closest of them have."""
        partners, columns = ties.examples.take(ties.codes), sorted(self.columns)
        rows = np.flatnonzero(partners != np.arange(len(partners)))[:_MOST_PAIRS]
        if not len(rows) or not columns:
            return []
        pairs, chances = np.array([rows, partners[rows]]), self._chances() if chances is None else chances
        left, right = np.stack([self.columns[column].codes.take(pairs) for column in columns], axis=1)
        parted = left != right
        closest = np.argsort(np.einsum("c,cp", -np.log(chances), parted), kind="stable")[:_CLOSEST_PAIRS]
        agreeing = (own.mean(axis=1) <= _PARTED * (1 - chances) for own in (parted, parted[:, closest]))
        return [tuple(np.compress(own, columns).tolist()) for own in agreeing if own.any()]

    def _chances(self) -> np.ndarray:
        return np.array([self.columns[column].chance for column in sorted(self.columns)])

    def neighbours(self, key: Key, ties: Ties, rows: np.ndarray) -> np.ndarray:
        """For each of these rows the nearest that is not its twin, by their ranks in the key's columns."""
        others = ties.examples
        points = np.array([ranks(self.values[own])[self.columns[own].codes[others]] for own in key])
        lengths, nearest = (points**2).sum(axis=0), []
        for code in ties.codes[rows]:
            distances = lengths - 2 * points[:, code] @ points
            distances[code] = np.inf
            nearest.append(distances.argmin())
        return others[nearest]


def ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1, with equal values in the middle of their places."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values)).take(codes)
