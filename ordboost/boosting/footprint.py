"""What a run of boosting will allocate, worked out beforehand. It mirrors `workspace`, leaving out the small arrays."""

from ordboost.boosting.losses import Loss
from ordboost.boosting.plan import FitPlan, MemberPlan
from ordboost.boosting.workspace import cell_size, padded_outputs, stripes_for
from ordboost.kernels.state import GROUP, MODELS, MOMENTS
from ordboost.limits import SMALLER_MODEL, check_unpacked_size
from ordboost.memory import require_memory

_FEWEST_TREES = 50  # that early stopping grows
_COPIES_OF_TREES = 3  # while they are assembled into a forest


def check_footprint(plan: FitPlan, n_rows: int) -> None:
    """Refuse a run that cannot fit in memory, or whose model could not be saved."""
    loss, stopping = plan.objective.loss, plan.stopping
    n_trees = stopping.max_trees if stopping.patience is None else min(stopping.max_trees, _FEWEST_TREES)
    trees = n_trees * sum(8 * loss.n_outputs + 8 << member.settings.max_depth for member in plan.members)
    check_unpacked_size(trees)
    by_rows, by_depth = map(sum, zip(*(member_bytes(member, loss, n_rows) for member in plan.members), strict=True))
    by_depth += _COPIES_OF_TREES * trees
    fewer_rows = "Fit with a lower n_members, on fewer rows or columns, or with ordboost.dask."
    require_memory(by_rows + by_depth, "This fit", fewer_rows if by_rows > by_depth else SMALLER_MODEL)


def member_bytes(member: MemberPlan, loss: Loss, n_rows: int) -> tuple[int, int]:
    """One member's bytes that grow with the rows, and those that grow with the leaves."""
    settings = member.settings
    n_groups, n_sampled = max(1, member.n_groups), int(n_rows * settings.subsample)
    outputs, cell = padded_outputs(loss), 4 * cell_size(loss)
    by_rows = n_rows * (member.n_columns + 4 * outputs * (1 + MODELS) + 2) + n_sampled * (
        n_groups * GROUP + 2 * cell + 10
    )
    histograms = stripes_for(n_sampled, n_groups) * member.most_entries * cell // 2
    n_chunks = MODELS + min(n_rows // 8192, max(64, n_rows // 65536))
    leaf_sums = (n_chunks + 2) * MOMENTS * outputs * MODELS * 4
    return by_rows, histograms + leaf_sums << settings.max_depth
