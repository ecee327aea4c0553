"""Members that differ. Which difference pays depends on the table, so trials on common folds weigh them."""

from dataclasses import replace

from ordboost.boosting.plan import Settings
from ordboost.features.specs import ColumnSpec, FeatureSpec, ObliqueSpec
from ordboost.kernels.state import GROUP
from ordboost.planning.automatic import as_asked
from ordboost.planning.layout import View
from ordboost.planning.request import FitRequest


def variations_of(usual: View, settings: Settings, sums: ObliqueSpec | None, request: FitRequest) -> list[View]:
    """The usual members, then others, those that gain most often first. `sums` need not have won their own trial."""
    uncrossed = tuple(spec for spec in usual.features if not _is_cross(spec) and not isinstance(spec, ObliqueSpec))
    kinds = [
        (usual.features, settings),
        (usual.features, replace(settings, max_columns=3 * settings.max_columns, score_noise=0.0)),
        (usual.features, replace(settings, max_depth=settings.max_depth - 2, bins_offered=3 * settings.bins_offered)),
        ((*uncrossed, sums) if sums else uncrossed, settings),
        (usual.features, replace(settings, max_depth=settings.max_depth + 1, subsample=min(1, 2 * settings.subsample))),
        (usual.features, replace(settings, max_columns=GROUP, subsample=settings.subsample / 2, score_noise=1.0)),
    ]
    views = [(replace(usual, features=features), own) for features, own in kinds]
    return list(dict.fromkeys(replace(view, settings=as_asked(own, request, view.n_columns)) for view, own in views))


def _is_cross(spec: FeatureSpec) -> bool:
    return isinstance(spec, ColumnSpec) and len(spec.fields) > 1
