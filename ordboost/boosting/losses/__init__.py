"""The losses. Each owns all that differs from loss to loss: its start, units, metric, checks and derivatives."""

from ordboost.boosting.losses.base import Loss, Units
from ordboost.boosting.losses.choice import choose_loss

__all__ = ["Loss", "Units", "choose_loss"]
