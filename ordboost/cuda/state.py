"""The arrays on the GPU that differ from those of `kernels.state`, whose terms these use.

Sums are whole numbers of small steps. They are then exact, so no model depends on the order in which threads add.
"""

from typing import NamedTuple

import numpy as np

from ordboost.kernels import state
from ordboost.kernels.state import MODELS, MOMENTS

TRAINING_SEGMENTS = MODELS - 1
PAIRS = 4  # a drawn row's gradient and hessian under each of two models
COVERS = MOMENTS * MODELS  # where a leaf's two covers follow its moments
LEAF_SUMS = COVERS + 2


class Rows(NamedTuple):
    bins: np.ndarray  # uint8 (columns, padded rows)
    targets: np.ndarray  # float32 (padded rows, padded outputs)
    weights: np.ndarray  # float32 (rows), or empty
    scores: np.ndarray  # float32 (padded rows, padded outputs, MODELS)
    log_totals: np.ndarray  # float32 (rows, MODELS): the log of a softmax's denominator; or empty
    leaves: np.ndarray  # uint16 (rows)
    cuts: tuple[int, ...]  # the ends of the training segments
    n_outputs: int
    loss: int
    loss_parameters: np.ndarray  # float32 (outputs)
    steps: np.ndarray  # float32 (2): how many steps of a sum make a gradient of 1, and a hessian of 1


class Sample(NamedTuple):
    """Each training segment has its own range of places, which its drawn rows take in any order."""

    rate: float
    first_model: int
    roles: np.ndarray  # float32 (segments, 8)
    blocks: np.ndarray  # int64 (blocks, 3): first row, end row and segment of rows that are drawn from together
    starts: np.ndarray  # int64 (segments)
    sizes: np.ndarray  # int32 (segments)
    rows: np.ndarray  # uint32 (places)
    pairs: np.ndarray  # float32 (directions, PAIRS, places), in steps
    bins: np.ndarray  # uint64 (groups, places): a byte for each column's merged bin
    leaves: np.ndarray  # uint16 (places): in the levels so far


class Search(NamedTuple):
    """A level fills the histograms of the leaves inside the last split. Those outside are what their parents keep."""

    histograms: np.ndarray  # int64 (directions x segments, groups, leaves x PAIRS x GROUP x bins), zero between trees
    running: np.ndarray  # int64 (leaves, columns drawn, cell, bins + 1): the cells' sums below each bin
    scores: np.ndarray  # float64 (columns drawn, 1 + candidates): of no split, and of each one offered
    gains: np.ndarray  # float64 (columns drawn): of each one's best candidate...
    winners: np.ndarray  # int64 (columns drawn): ...and its place in `Thinned`
    reg_lambda: float
    min_gain: float
    gain_share: float
    score_noise: float


class Growth(NamedTuple):
    rows: Rows
    sample: Sample
    candidates: state.Candidates
    thinned: state.Thinned
    search: Search
    leaves: state.Leaves  # without partial sums
    totals: np.ndarray  # int64 (outputs, leaves x LEAF_SUMS), zero between uses
    trees: state.Trees
    current: np.ndarray  # int64 (1): the tree being grown. Kept here, every tree's launches are the same
