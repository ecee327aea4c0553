"""One of the averaged models, grown on rows in this process's memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ordboost.boosting import workspace
from ordboost.boosting.folds import judged_places
from ordboost.boosting.grower import Planner, Step, leaf_steps, schedule, split_steps
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Settings
from ordboost.features.bundles import Bundle
from ordboost.features.ingredients import Fixed, Ingredient
from ordboost.features.order import Order
from ordboost.kernels import state
from ordboost.kernels.derivatives import derive_rows
from ordboost.kernels.state import MODELS
from ordboost.kernels.steps import COUNTERS, STOP, perform

Job = Callable[[], object]
JUDGED_MODEL = 2
_CELLS_A_THREAD = 100_000  # rows x columns of a tree that keep one more thread busy


class AnyMember(ABC):
    """What the loop and the assembly need of a member, wherever its rows are."""

    judged_rows: np.ndarray  # of the problem

    def __init__(self, problem: Problem, ingredients: Sequence[Ingredient], settings: Settings, seed: int) -> None:
        self.problem, self.ingredients, self.settings = problem, ingredients, settings
        columns = [splits for ingredient in ingredients for splits in ingredient.splits]
        candidates = workspace.candidates_of(columns, settings.linear_leaves)
        self.planner = Planner(candidates, problem.loss, settings, np.random.default_rng(seed))
        self.rounds: list[state.Trees] = []

    @property
    @abstractmethod
    def cells_a_tree(self) -> int: ...

    @abstractmethod
    def growing_jobs(self, n_trees: int, n_threads: int) -> list[Job]: ...

    @abstractmethod
    def abort(self) -> None: ...

    @abstractmethod
    def keep_round(self) -> None: ...

    @abstractmethod
    def judged_scores(self) -> np.ndarray: ...


class Member(AnyMember):
    """Work is handed out as jobs, so that all members' jobs can share one pool of threads."""

    def __init__(
        self, problem: Problem, ingredients: Sequence[Ingredient], order: Order, settings: Settings, seed: int
    ) -> None:
        super().__init__(problem, ingredients, settings, seed)
        self.order, loss, candidates = order, problem.loss, self.planner.candidates
        columns = len(candidates.n_bins)
        rows = workspace.rows_of(problem, order, columns, settings.subsample)
        sample = workspace.sample_of(rows, loss, settings, self.planner.n_groups)
        search = workspace.search_of(candidates, sample, settings, self.planner.n_drawn)
        # The saved leaves are fitted on every learning row, and never on an eval_set.
        saved_model = JUDGED_MODEL if len(problem) > problem.n_learning else MODELS - 1
        leaves = workspace.leaves_of(rows, loss, settings, saved_model)
        self.growth = state.Growth(rows, sample, candidates, search, leaves, self.planner.plan(0))
        self.steps = (split_steps(settings.max_depth) if columns else []) + leaf_steps(loss)
        self._judged = judged_places(problem, order)
        self.judged_rows = order.validation_rows[self._judged]
        self._scratches: list[state.Scratch] = []
        self._counters = np.zeros(COUNTERS, np.int64)
        if loss.kind == state.GIVEN:
            last = len(order.rows) if saved_model == MODELS - 1 else order.n_training
            self._derivatives = [  # each model's body and tail
                (problem.targets[order.rows[:end]], loss.derivatives_for(order.rows[:end], order.opens_block[:end]))
                for end in (order.cuts[1], order.n_training, order.n_training, last)
            ]

    @property
    def cells_a_tree(self) -> int:
        """A rough measure of the work in one tree."""
        per_row = self.planner.n_drawn * self.settings.subsample + self.growth.rows.width
        return int(len(self.order.rows) * per_row) + self.growth.search.sums[0].size // 4

    def filling_jobs(self, release: bool = False) -> list[Job]:
        """Jobs that write the ingredients' columns in this member's order."""
        bins, signal = self.growth.rows.bins[:, : len(self.order.rows)], self.problem.signal
        label_free = all(isinstance(ingredient, Fixed | Bundle) for ingredient in self.ingredients)
        targets = signal.targets[:0] if label_free else signal.in_order(self.order)

        def fill(ingredient: Ingredient, own: slice) -> None:
            ingredient.fill(self.order, targets, bins[own])
            if release:
                ingredient.release()

        return [
            partial(fill, *pair) for pair in zip(self.ingredients, workspace.bin_ranges(self.ingredients), strict=True)
        ]

    def growing_jobs(self, n_trees: int, n_threads: int) -> list[Job]:
        """Jobs that together grow a round of trees. The first can do it alone, and the others help."""
        self.start_round(self.planner.plan(n_trees))
        return self.jobs(self.steps, range(n_trees), n_threads)

    def start_round(self, trees: state.Trees) -> None:
        if self.problem.loss.kind == state.GIVEN:
            self._ask_for_derivatives()
        self.growth = self.growth._replace(trees=trees)

    def jobs(self, steps: list[Step], trees: range, n_threads: int) -> list[Job]:
        n_jobs = max(1, min(n_threads, self.cells_a_tree // _CELLS_A_THREAD))
        while len(self._scratches) < n_jobs:
            self._scratches.append(workspace.scratch_for(self.growth.rows, self.growth.sample))
        self._counters = np.zeros(COUNTERS, np.int64)
        lines = schedule(self.growth, steps, trees)
        return [partial(perform, self.growth, scratch, lines, self._counters) for scratch in self._scratches[:n_jobs]]

    def release(self) -> None:
        """Let go of the rows, once no more trees will be grown."""
        vars(self).pop("growth", None)

    def abort(self) -> None:
        """Make the running jobs return. The rounds kept so far stay whole."""
        self._counters[STOP] = 1

    def keep_round(self) -> None:
        self.rounds.append(self.growth.trees)
        self.planner.learn_from(self.growth.trees)

    def _by_row(self, flat: np.ndarray) -> np.ndarray:
        """A view shaped (rows, outputs, models)."""
        return flat.reshape(-1, self.growth.rows.width // MODELS, MODELS)[
            : len(self.order.rows), : self.problem.loss.n_outputs
        ]

    def raw_scores(self, model: int, places: slice) -> np.ndarray:
        """One model's raw scores for a range of the order."""
        return self.problem.units.raw(self._by_row(self.growth.rows.scores)[places, :, model])

    def start_from(self, raw_scores: np.ndarray) -> None:
        """Set the raw scores, (rows of the order, outputs, 1 or each model), before any tree is grown."""
        units = self.problem.units
        self._by_row(self.growth.rows.scores)[:] = (raw_scores - units.centre[:, None]) / units.scale[:, None]

    def judged_scores(self) -> np.ndarray:
        return self.raw_scores(JUDGED_MODEL, slice(self.order.n_training, None))[self._judged]

    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """The training rows' gradients and hessians, (rows, outputs), under the model that is fitted on them."""
        rows, n_training = self.growth.rows, self.order.n_training
        derivatives = np.empty((2, len(rows.scores)), np.float32)
        derive_rows(rows, 0, n_training, derivatives)
        gradients, hessians = (self._by_row(flat)[:n_training, :, JUDGED_MODEL] for flat in derivatives)
        return gradients, hessians

    def _ask_for_derivatives(self) -> None:
        gradients, hessians = map(self._by_row, self.growth.rows.given)
        for model, (targets, derivatives) in enumerate(self._derivatives):
            own = slice(len(targets))
            gradients[own, :, model], hessians[own, :, model] = derivatives(targets, self.raw_scores(model, own))
