"""What the user asked for, and what a run of boosting finally uses."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    """The estimators' parameters, already checked. None leaves a choice to the data."""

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
    max_bins: int | None = None
    monotone_constraints: dict[str, int] = field(default_factory=dict)
    column_types: dict[str, str] = field(default_factory=dict)
    random_state: int = 0

    @property
    def stops_early(self) -> bool:
        return self.n_estimators is None or self.early_stopping_rounds is not None


@dataclass(frozen=True)
class Settings:
    n_estimators: int  # at most
    patience: int | None  # trees without a better validation loss before stopping; None grows them all
    learning_rate: float
    max_depth: int
    n_members: int = 1
    ordered: bool = True
    linear_leaves: bool = False
    reg_lambda: float = 3.0
    reg_alpha: float = 0.0
    min_split_gain: float = 0.0
    subsample: float = 1.0
    columns_drawn: int = 1 << 30  # for each tree, at most
    focused: bool = False  # draw the columns that have paid more often than the rest
    boldness: float = 0.0  # see `kernels.state.Search`
    jitter: float = 0.0
    overshoot: float = 1.0  # trees kept for each that the best validation loss took
