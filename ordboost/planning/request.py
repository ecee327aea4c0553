"""What the user asked for."""

from dataclasses import dataclass

from ordboost.boosting.losses import Loss


@dataclass(frozen=True)
class FitRequest:
    """The estimators' parameters, already checked. None leaves a choice to the data."""

    loss: Loss
    effort: str = "balanced"
    boosting: str = "ordered"
    n_estimators: int | None = None
    early_stopping_rounds: int | None = None
    learning_rate: float | None = None
    max_depth: int | None = None
    n_members: int | None = None
    linear_leaves: bool | None = None
    reg_lambda: float | None = None
    reg_alpha: float = 0.0
    min_split_gain: float = 0.0
    subsample: float | None = None
    colsample: float | None = None
    intervals: bool = False
    random_state: int = 0

    @property
    def stops_early(self) -> bool:
        return self.n_estimators is None or self.early_stopping_rounds is not None
