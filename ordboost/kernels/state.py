"""The arrays that growing works on.

Rows are in boosting order, cut into four segments. Four models share every tree's splits, and model k fits its
leaves on segments 0 to k:

    model 0, 1   supporting models; their residuals on the next segment (the tail) score the splits
    model 2      fitted on all training rows, and scored on segment 3, the validation rows
    model 3      fitted on every row

A row's four scores sit side by side, output after output, so one vector instruction serves all the models. A *cell*
holds, for each supporting model, [body gradient, body hessian, tail gradient, tail hessian], once for each direction
that the outputs are projected on. A gradient here is the descent direction: target minus prediction.
"""

from typing import NamedTuple

import numpy as np

MODELS = 4
MODEL_OF_LANE = np.arange(16, dtype=np.float32) % MODELS
BLOCK = 256  # rows whose derivatives are worked out together, in the first-level cache
GROUP = 8  # columns whose histograms are filled in one pass
BIN_STRIDE = 272  # cells between two columns' histograms: past 256, to spread them over the cache's sets
TILE = 64  # floats that the split scan takes at once
PHASES = 8  # ways to thin a column's borders out, and the longest stride between two that are offered
MOMENTS = 5  # leaf sums of g, h, gz, hz and hzz, where z is the slope's column

SQUARED, LOGISTIC, SOFTMAX, HUBER, QUANTILE, TWEEDIE, LOG_LOGISTIC, GIVEN = range(8)


class Rows(NamedTuple):
    """`width` below is MODELS x outputs; several outputs are padded to a multiple of four."""

    bins: np.ndarray  # uint8 (columns, padded rows)
    targets: np.ndarray  # float32 (padded rows x outputs); NaN where a row lacks one
    weights: np.ndarray  # float32 (rows), or empty
    scores: np.ndarray  # float32 (padded rows x width)
    given: np.ndarray  # float32 (2, padded rows x width): derivatives from outside, for the loss GIVEN; or empty
    leaves: np.ndarray  # uint16 (rows, and 64 more a chunk): each row's leaf in the current tree
    chunks: np.ndarray  # int64 (chunks, 4): first row, end row, segment, first place in the sample
    loss: int
    loss_parameters: np.ndarray  # float32 (at least 16, and width): each lane's quantile, delta or power
    width: int
    lanes: tuple[int, ...]  # as long as the vectors that a row's scores are cut into


class Sample(NamedTuple):
    """The training rows drawn for one tree. Each chunk has its own range of places."""

    rate: float
    first_model: int  # the first of the two models whose derivatives fill a cell
    roles: np.ndarray  # float32 (segments, 8): 1 in the lanes where a segment is a body or a tail
    sizes: np.ndarray  # int64 (chunks)
    rows: np.ndarray  # uint32 (places)
    cells: np.ndarray  # float32 (places x cell)
    bins: np.ndarray  # uint8 (groups, places x GROUP)
    order: np.ndarray  # uint32 (places): a chunk's places, with those of each slot together
    ordered_cells: np.ndarray  # float32 (places x cell): in that order, for the new slots
    bounds: np.ndarray  # int64 (chunks, slots, 2): each slot's range in `order`
    lanes: tuple[int, ...]  # as long as a cell


class Candidates(NamedTuple):
    """Every possible split asks whether a column's bin is within [low, high]."""

    first: np.ndarray  # int64 (columns + 1): each column's range of candidates
    low: np.ndarray  # uint8
    high: np.ndarray  # uint8
    signs: np.ndarray  # float32: +1 or -1 where rows inside must score higher or lower; else 0
    n_bins: np.ndarray  # int64 (columns)
    sloped: np.ndarray  # bool (columns): may carry a linear term
    sets: np.ndarray  # uint8 (columns, bytes): a bit for each set of columns that a tree may keep to; or no bytes


class Thinned(NamedTuple):
    """The candidates that a tree of each phase is offered. Its sample holds merged bins."""

    first: np.ndarray  # int64 (PHASES, columns + 1): each column's range in the next three
    candidates: np.ndarray  # int64
    low: np.ndarray  # uint8, in merged bins
    high: np.ndarray  # uint8
    n_bins: np.ndarray  # int64 (PHASES, columns)
    scales: np.ndarray  # uint16 (columns): a merged bin is min(bin, (bin x scale + shift) / 256)
    shifts: np.ndarray  # uint16 (PHASES, columns)


class Search(NamedTuple):
    """A split leaves the larger child in its parent's slot, and opens a new slot for the smaller.

    Most slots of a deep tree are empty. Unless sums are still to be added up, only their totals are cleared.
    """

    sums: np.ndarray  # float32 (stripes, slots, entries x cell): by ranges of chunks, a group's total and insides
    gains: np.ndarray  # float64 (groups): the best candidate of each group...
    winners: (
        np.ndarray
    )  # int64 (groups, 3): ...as its place in the tree's columns, its entry and its place in `Thinned`
    inside_is_smaller: np.ndarray  # uint8 (slots)
    reg_lambda: float
    min_gain: float
    gain_share: float  # 0 scores a split by the cosine of its held-out fit, 1 by its held-out gain
    score_noise: float  # relative noise on each column's gain
    constrained: bool
    is_partial: bool = False  # other workers' sums will be added


class Leaves(NamedTuple):
    partial_sums: np.ndarray  # float32 (chunks, leaves x width x MOMENTS): a vector of lanes for each moment in turn
    partial_covers: np.ndarray  # float32 (chunks, leaves x 2): weight, and weight x z
    sums: np.ndarray  # float64 (MOMENTS, leaves x width), each model's over its own segments
    covers: np.ndarray  # float64 (leaves x 2)
    values: np.ndarray  # float32 (leaves x width)
    slopes: np.ndarray  # float32 (leaves x width)
    brackets: np.ndarray  # float64 (5, leaves x width): the line search's ends, the pull at each, the last trial
    learning_rate: float
    reg_lambda: float
    reg_alpha: float
    slope_lambda: float
    max_step: float
    saved_model: int


class Trees(NamedTuple):
    """One round of trees: what each may use, then what it became."""

    seeds: np.ndarray  # uint64 (trees)
    phases: np.ndarray  # int64 (trees)
    columns: np.ndarray  # int64 (trees, columns drawn)
    entries: np.ndarray  # int64 (trees, groups + 1): each group's range in `Search.sums`
    directions: np.ndarray  # float32 (trees, directions, width): how several outputs are projected
    depths: np.ndarray  # int64 (trees)
    splits: np.ndarray  # int64 (trees, levels, 4): column, candidate, place in `columns`, place in `Thinned`
    gains: np.ndarray  # float64 (trees, levels)
    slope_columns: np.ndarray  # int64 (trees), -1 for constant leaves
    values: np.ndarray  # float32 (trees, leaves, outputs) of the saved model
    slopes: np.ndarray  # likewise
    covers: np.ndarray  # float32 (trees, leaves, 2)


class Scratch(NamedTuple):
    """One thread's working space."""

    derivatives: np.ndarray  # float32 (3, (BLOCK + 4) x width): gradients, hessians, trial scores
    projected: np.ndarray  # float32 (2, directions x BLOCK x MODELS)
    per_row: np.ndarray  # float32 (BLOCK + 64)
    places: np.ndarray  # uint32 (largest chunk + 1)
    histograms: np.ndarray  # float32 (GROUP x BIN_STRIDE x cell), all zero between uses
    running: np.ndarray  # float32 (257 x cell)
    fits: np.ndarray  # float32 (3, a group's entries x cell / 4)


class Growth(NamedTuple):
    rows: Rows
    sample: Sample
    candidates: Candidates
    thinned: Thinned
    search: Search
    leaves: Leaves
    trees: Trees
