"""One of the averaged models, grown on rows in this process's memory."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ordboost.boosting import workspace
from ordboost.boosting.folds import Fold
from ordboost.boosting.grower import Step, TreeSampler, leaf_steps, schedule, split_steps
from ordboost.boosting.plan import FitPlan, MemberPlan
from ordboost.dataset import Targets
from ordboost.kernels import state
from ordboost.kernels.derivatives import derive_rows
from ordboost.kernels.state import MODELS
from ordboost.kernels.steps import DRAWN, STOP, perform

Job = Callable[[], object]
VALIDATED_MODEL = 2
_CELLS_A_THREAD = 100_000  # rows x columns of a tree that keep one more thread busy


class Member:
    """Work is handed out as jobs, so that all members' jobs can share one pool of threads."""

    def __init__(self, fit: FitPlan, plan: MemberPlan, targets: Targets, fold: Fold, n_threads: int = 1) -> None:
        self.plan, self.objective, self.fold, self.order = plan, fit.objective, fold, fold.order
        loss, settings, order = fit.objective.loss, plan.settings, fold.order
        rows = workspace.rows_of(fit.objective, targets, order, plan.n_columns, settings.subsample, n_threads)
        sample = workspace.sample_of(rows, loss, settings, plan.n_groups)
        search = workspace.search_of(plan, sample)
        # The saved leaves are fitted on every learning row, and never on an eval_set.
        saved_model = VALIDATED_MODEL if fit.validation.hold_out == "eval_set" else MODELS - 1
        leaves = workspace.leaves_of(rows, loss, settings, saved_model)
        no_trees = TreeSampler(plan, loss).draw(0)
        self.growth = state.Growth(rows, sample, plan.candidates, plan.thinned, search, leaves, no_trees)
        self.steps = (split_steps(settings.max_depth) if plan.n_columns else []) + leaf_steps(loss)
        self._scratches: list[state.Scratch] = []
        self._counters = np.zeros(DRAWN, np.int64)
        last = len(order.rows) if saved_model == MODELS - 1 else order.n_training
        ends = (order.cuts[1], order.n_training, order.n_training, last) if loss.derives_in_python else ()
        self._derivatives = [(end, loss.derivatives(targets[order.rows[:end]], order.rows[:end][:8])) for end in ends]

    @property
    def bins(self) -> np.ndarray:
        """A view shaped (columns, rows)."""
        return self.growth.rows.bins[:, : len(self.order.rows)]

    @property
    def cells_a_tree(self) -> int:
        """A rough measure of the work in one tree."""
        per_row = self.plan.n_drawn * self.plan.settings.subsample + self.growth.rows.width
        return int(len(self.order.rows) * per_row) + self.growth.search.sums[0].size // 4

    def start_round(self, trees: state.Trees) -> None:
        self.refresh_derivatives()
        self.growth = self.growth._replace(trees=trees)

    def refresh_derivatives(self) -> None:
        for model, (end, derivatives) in enumerate(self._derivatives):  # on each model's body and tail
            gradients, hessians = map(self.by_row, self.growth.rows.given)
            gradients[:end, :, model], hessians[:end, :, model] = derivatives(self.raw_scores(model, slice(end)))

    def jobs(self, steps: list[Step], trees: range, n_threads: int, n_turns: int = 1) -> list[Job]:
        """Jobs that together take these steps for some trees of the round: one for each turn, then any that join in."""
        if not (steps and trees):
            return []
        lines = schedule(self.growth, steps, trees)
        self._counters = np.zeros(DRAWN + len(lines), np.int64)
        n_joining = max(1, min(n_threads, self.cells_a_tree // _CELLS_A_THREAD)) - 1
        ends = [int(lines[-1, 4]) * min(turn + 1, n_turns) // n_turns for turn in range(n_turns + n_joining)]
        return [
            partial(perform, self.growth, self.scratch(job), lines, self._counters, end) for job, end in enumerate(ends)
        ]

    def scratch(self, job: int = 0) -> state.Scratch:
        while len(self._scratches) <= job:
            self._scratches.append(workspace.scratch_for(self.growth.rows, self.growth.sample))
        return self._scratches[job]

    def abort(self) -> None:
        """Make the running jobs return."""
        self._counters[STOP] = 1

    def by_row(self, flat: np.ndarray) -> np.ndarray:
        """A view shaped (rows, outputs, models)."""
        padded = flat.reshape(-1, self.growth.rows.width // MODELS, MODELS)
        return padded[: len(self.order.rows), : self.objective.loss.n_outputs]

    def raw_scores(self, model: int, places: slice) -> np.ndarray:
        """One model's raw scores for a range of the order."""
        return self.objective.units.raw(self.by_row(self.growth.rows.scores)[places, :, model])

    def start_from(self, raw_scores: np.ndarray) -> None:
        """Set the raw scores, (rows of the order, outputs, 1 or each model), before any tree is grown."""
        units = self.objective.units
        self.by_row(self.growth.rows.scores)[:] = (raw_scores - units.centre[:, None]) / units.scale[:, None]

    def validation_scores(self) -> np.ndarray:
        return self.raw_scores(VALIDATED_MODEL, slice(self.order.n_training, None))[self.fold.scored]

    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """The training rows' gradients and hessians, (rows, outputs), under the model that is fitted on them."""
        rows, n_training = self.growth.rows, self.order.n_training
        derivatives = np.empty((2, len(rows.scores)), np.float32)
        derive_rows(rows, 0, n_training, derivatives)
        gradients, hessians = (self.by_row(flat)[:n_training, :, VALIDATED_MODEL] for flat in derivatives)
        return gradients, hessians
