"""Allocate the arrays that `kernels.state` describes."""

import numpy as np

from ordboost.boosting.losses import Loss
from ordboost.boosting.objective import Objective
from ordboost.boosting.plan import MemberPlan, Settings
from ordboost.dataset import Targets
from ordboost.features.order import Order
from ordboost.kernels import state
from ordboost.kernels.simd import aligned_zeros
from ordboost.kernels.state import BIN_STRIDE, BLOCK, GROUP, MODELS, MOMENTS
from ordboost.threads import in_slices

_PADDING = BLOCK + 64  # rows that vectors may read past the last
_ROWS_A_STRIPE = 12_000  # at least, so that merging it takes a twentieth of the time that filling it does
_MOST_ROOT_TASKS = 128  # two for each of 64 threads
_ORDERED_ROLES = [[1, 1, 0, 0, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0, 1, 1]]
_PLAIN_ROLES = [[1, 1, 1, 1, 0, 0, 0, 0]] * 3  # every training row is its own tail


def padded_outputs(loss: Loss) -> int:
    return 1 if loss.n_outputs == 1 else -(-loss.n_outputs // 4) * 4


def cell_size(loss: Loss) -> int:
    """Several outputs are projected on two directions."""
    return 8 if loss.n_outputs == 1 else 16


def rows_of(
    objective: Objective, known: Targets, order: Order, n_columns: int, subsample: float, n_threads: int = 1
) -> state.Rows:
    """The rows' targets and starting scores. Their bins are left to the encoders."""
    loss, units, n_rows = objective.loss, objective.units, len(order.rows)
    outputs, padded = padded_outputs(loss), (n_rows + _PADDING) // 64 * 64 + 64
    targets, scores = aligned_zeros((padded, outputs)), aligned_zeros((padded, outputs, MODELS))

    def start(places: slice) -> None:
        targets[places, : loss.n_outputs] = loss.kernel_targets(known.values.take(order.rows[places], axis=0), units)
        offsets = 0 if known.offsets is None else known.offsets[order.rows[places]]
        first = (units.bias - units.centre + offsets) / units.scale
        scores[places, : loss.n_outputs] = first.astype(np.float32)[..., None]

    in_slices(start, n_rows, n_threads)
    scores[:, loss.n_outputs :] = loss.padding_score
    parameters = np.ones((max(outputs, 4), MODELS), np.float32)
    parameters[: loss.n_outputs if outputs > 1 else None] = loss.kernel_parameters(units)[:, None]
    chunks = _chunks(order, subsample)
    return state.Rows(
        bins=aligned_zeros((n_columns, padded), np.uint8),
        targets=targets.ravel(),
        weights=np.zeros(0, np.float32) if known.weights is None else known.weights[order.rows].astype(np.float32),
        scores=scores.ravel(),
        given=aligned_zeros((2, scores.size if loss.derives_in_python else 0)),
        leaves=np.zeros(n_rows + 64 * len(chunks), np.uint16),
        chunks=chunks,
        loss=loss.kernel,
        loss_parameters=parameters.ravel(),
        width=outputs * MODELS,
        lanes=(0,) * (MODELS if outputs == 1 else 16),
    )


def _chunks(order: Order, subsample: float) -> np.ndarray:
    """Chunks depend on the data alone, never on the threads, so neither do the sums."""
    size = int(np.clip(len(order.rows) // 64, 8192, 65536))
    edges, chunks, place = [0, *order.cuts, len(order.rows)], [], 0
    for segment in range(MODELS):
        pieces = np.linspace(edges[segment], edges[segment + 1], -(-(edges[segment + 1] - edges[segment]) // size) + 1)
        for start, stop in zip(pieces[:-1].astype(int), pieces[1:].astype(int), strict=True):
            chunks.append((start, stop, segment, place))
            place += _sample_room(stop - start, subsample)
    return np.array(chunks, np.int64).reshape(-1, 4)


def _sample_room(n_rows: int, subsample: float) -> int:
    return (int(n_rows * subsample) + 2 * (n_rows // BLOCK) + 66) // 64 * 64 + 64


def sample_of(rows: state.Rows, loss: Loss, settings: Settings, n_groups: int) -> state.Sample:
    training = rows.chunks[rows.chunks[:, 2] < MODELS - 1]
    places = sum(_sample_room(stop - start, settings.subsample) for start, stop in training[:, :2])
    cell = cell_size(loss)
    return state.Sample(
        rate=float(settings.subsample),
        first_model=0 if settings.ordered else 2,
        roles=np.array(_ORDERED_ROLES if settings.ordered else _PLAIN_ROLES, np.float32),
        sizes=np.zeros(len(training), np.int64),
        rows=np.zeros(places, np.uint32),
        cells=aligned_zeros(places * cell),
        bins=aligned_zeros((n_groups, places * GROUP), np.uint8),
        order=np.zeros(places, np.uint32),
        ordered_cells=aligned_zeros(places * cell),
        bounds=np.zeros((len(training), (1 << settings.max_depth >> 1) + 4, 2), np.int64),
        lanes=(0,) * cell,
    )


def stripes_for(n_sampled: int, n_groups: int) -> int:
    """Stripes of rows give a narrow table's histograms enough tasks for many threads."""
    return max(1, min(n_sampled // _ROWS_A_STRIPE, -(-_MOST_ROOT_TASKS // max(n_groups, 1))))


def search_of(plan: MemberPlan, sample: state.Sample) -> state.Search:
    settings, n_groups, entries = plan.settings, len(sample.bins), plan.most_entries
    slots = 1 << settings.max_depth >> 1
    return state.Search(
        sums=aligned_zeros(
            (
                min(stripes_for(len(sample.rows), n_groups), max(len(sample.sizes), 1)),
                slots,
                -(-entries // 8) * 8 * len(sample.lanes),
            )
        ),
        gains=np.zeros(n_groups),
        winners=np.zeros((n_groups, 3), np.int64),
        inside_is_smaller=np.zeros(slots, np.uint8),
        reg_lambda=max(float(settings.reg_lambda), 1e-3),
        min_gain=float(settings.min_split_gain) or -np.inf,
        gain_share=float(settings.gain_share),
        score_noise=float(settings.score_noise),
        constrained=bool(plan.candidates.signs.any()),
    )


def leaves_of(rows: state.Rows, loss: Loss, settings: Settings, saved_model: int) -> state.Leaves:
    n_leaves = 1 << settings.max_depth
    size = n_leaves * rows.width
    return state.Leaves(
        partial_sums=aligned_zeros((len(rows.chunks), MOMENTS * size)),
        partial_covers=aligned_zeros((len(rows.chunks), max(n_leaves * 2, 16))),
        sums=np.zeros((MOMENTS, size)),
        covers=np.zeros(n_leaves * 2),
        values=aligned_zeros(size),
        slopes=aligned_zeros(size),
        brackets=np.zeros((5, size if loss.searches_line else 0)),
        learning_rate=float(settings.learning_rate),
        reg_lambda=max(float(settings.reg_lambda), 1e-6),
        reg_alpha=float(settings.reg_alpha),
        slope_lambda=0.03 + 0.3 * float(settings.reg_lambda),  # a slope is less sure than a value, so noise costs more
        max_step=loss.max_step,
        saved_model=saved_model,
    )


def scratch_for(rows: state.Rows, sample: state.Sample) -> state.Scratch:
    cell = len(sample.lanes)
    return state.Scratch(
        derivatives=aligned_zeros((3, (BLOCK + 4) * rows.width)),
        projected=aligned_zeros((2, cell // 8 * BLOCK * MODELS + 16)),
        per_row=aligned_zeros(BLOCK + 64),
        places=np.zeros(max(BLOCK, np.diff(rows.chunks[:, :2]).max(initial=0)) + 2, np.uint32),
        histograms=aligned_zeros(GROUP * BIN_STRIDE * cell),
        running=aligned_zeros(257 * cell),
        fits=aligned_zeros((3, (GROUP * 512 + 16) * cell // 4)),
    )
