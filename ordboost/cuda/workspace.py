"""Allocate the arrays that `cuda.state` describes, from those of a member on the host."""

import numpy as np

from ordboost.boosting.member import Member
from ordboost.cuda.memory import empty
from ordboost.cuda.state import LEAF_SUMS, PAIRS, TRAINING_SEGMENTS, Growth, Rows, Sample, Search
from ordboost.kernels import state
from ordboost.kernels.state import BLOCK, GROUP, MODELS, SOFTMAX


def growth_of(member: Member, trees: state.Trees) -> Growth:
    """Arrays that start with values are still on the host. The scores are left to be sent."""
    host, unused = member.growth, np.zeros(0, np.float32)
    totals = np.zeros((member.objective.loss.n_outputs, LEAF_SUMS << member.plan.settings.max_depth), np.int64)
    return Growth(
        rows=_rows_of(member),
        sample=_sample_of(member),
        candidates=host.candidates,
        thinned=host.thinned,
        search=_search_of(member),
        leaves=host.leaves._replace(partial_sums=unused, partial_covers=unused),
        totals=totals,
        trees=trees,
        current=empty((1,), np.int64),
    )


def _rows_of(member: Member) -> Rows:
    rows, n_rows = member.growth.rows, len(member.order.rows)
    targets = rows.targets.reshape(-1, rows.width // MODELS)
    return Rows(
        bins=rows.bins,
        targets=targets,
        weights=rows.weights,
        scores=empty((*targets.shape, MODELS), np.float32),
        log_totals=empty((n_rows if rows.loss == SOFTMAX else 0, MODELS), np.float32),
        leaves=empty((n_rows,), np.uint16),
        cuts=tuple(map(int, member.order.cuts)),
        n_outputs=member.objective.loss.n_outputs,
        loss=rows.loss,
        loss_parameters=rows.loss_parameters[::MODELS],
        steps=empty((2,), np.float32),
    )


def _sample_of(member: Member) -> Sample:
    """The blocks are the CPU's, so that both draw the same rows."""
    sample, chunks = member.growth.sample, member.growth.rows.chunks
    blocks = [
        (start, min(start + BLOCK, end), segment)
        for first, end, segment, _ in chunks[: len(sample.sizes)].tolist()
        for start in range(first, end, BLOCK)
    ]
    starts, places = np.append(chunks[:, 3], 0)[chunks[:, 2].searchsorted(range(TRAINING_SEGMENTS))], len(sample.rows)
    return Sample(
        rate=sample.rate,
        first_model=sample.first_model,
        roles=sample.roles,
        blocks=np.array(blocks, np.int64),
        starts=starts,
        sizes=empty((TRAINING_SEGMENTS,), np.int32),
        rows=empty((places,), np.uint32),
        pairs=empty((len(sample.lanes) // 8, PAIRS, places), np.float32),
        bins=empty((member.plan.n_groups, places), np.uint64),
        leaves=empty((places,), np.uint16),
    )


def _search_of(member: Member) -> Search:
    plan, search, cell = member.plan, member.growth.search, len(member.growth.sample.lanes)
    n_leaves, n_bins = 1 << plan.settings.max_depth >> 1, int(plan.thinned.n_bins.max(initial=1))
    n_groups = max(plan.n_groups, 1)  # a launch's grid cannot be empty, even where no column is left
    return Search(
        histograms=empty((cell // 8 * TRAINING_SEGMENTS, n_groups, n_leaves * PAIRS * GROUP * n_bins), np.int64),
        running=np.zeros((n_leaves, plan.n_drawn, cell, n_bins + 1), np.int64),
        scores=empty((plan.n_drawn, 1 + int(np.diff(plan.thinned.first).max(initial=0))), np.float64),
        gains=empty((plan.n_drawn,), np.float64),
        winners=empty((plan.n_drawn,), np.int64),
        reg_lambda=search.reg_lambda,
        min_gain=search.min_gain,
        gain_share=search.gain_share,
        score_noise=search.score_noise,
    )
