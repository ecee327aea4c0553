"""Effects that drift: each level's path through the periods, carried on past the last period that has rows."""

import numpy as np

from ordboost.features.bins import sampled
from ordboost.features.specs import EffectSpec
from ordboost.kernels.smoothing import smooth

_SERIES_TRIED = 100  # that the variances are chosen on
_FIRST_STEP = 1e-6  # of the target's variance. Paths start stiff, so that seasons and trees get their share first
_FACTORS = (4.0, 0.25)  # by which a variance may change in one sweep


class DriftSolver:
    """Each lane has variances of its own, from its own rows, by maximum likelihood."""

    def __init__(self, spec: EffectSpec, n_bins: int, n_lanes: int) -> None:
        self.n_bins, self.n_periods = n_bins, spec.n_periods
        self.damping = 1 - 1 / spec.n_periods  # a slope is remembered for as long as it has been watched
        self.variances = np.tile([1.0, _FIRST_STEP, 0.1 / spec.n_periods**2, 0.01], (n_lanes, 1))
        self._work = np.empty((n_bins, 5))

    def solve(self, pulls: np.ndarray, hessians: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        """The effects, (levels x bins, lanes), that best explain `pulls / hessians`."""
        values = np.zeros_like(pulls)
        for lane in np.flatnonzero(dispersion > 0):
            pull, hessian = (own[:, lane].reshape(-1, self.n_bins)[:, 1:] for own in (pulls, hessians))
            has_rows = hessian > 1e-9 * hessian.max()
            observed = np.divide(pull, hessian, out=np.zeros(pull.shape), where=has_rows)
            noises = np.divide(dispersion[lane], hessian, out=np.full(pull.shape, np.inf), where=has_rows)
            tried = sampled(np.flatnonzero(has_rows.any(axis=1)), _SERIES_TRIED)
            self._improve(self.variances[lane], *(own[tried, : self.n_periods].copy() for own in (observed, noises)))
            paths = np.empty_like(observed)
            smooth(observed, noises, self.variances[lane], self.damping, self._work, paths)
            values[:, lane] = np.column_stack([paths[:, self.n_periods - 1], paths]).ravel()  # no time is the latest
        return values

    def _improve(self, variances: np.ndarray, observed: np.ndarray, noises: np.ndarray) -> None:
        """One step of a coordinate search, in place."""
        best = smooth(observed, noises, variances, self.damping, self._work, observed[:0])
        for place in np.flatnonzero(variances):
            for factor in _FACTORS:
                variances[place] *= factor
                if (deviance := smooth(observed, noises, variances, self.damping, self._work, observed[:0])) < best:
                    best = deviance
                    break
                variances[place] /= factor
