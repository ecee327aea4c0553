"""The projections that a column of terms or of vectors offers, settled on a sample of its rows."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ordboost.boosting.losses.base import MAX_STATISTIC_TARGETS
from ordboost.boosting.objective import Objective
from ordboost.dataset import Dataset
from ordboost.features.bins import find_borders, sampled
from ordboost.features.definitions import UNLEARNT, Projection
from ordboost.features.linear import Learner, TermInputs, VectorInputs, project
from ordboost.features.specs import FixedSpec, LinearSpec
from ordboost.frames import Schema, Vectors, Words

_SAMPLE_ROWS = 10_000  # a prior does not depend on the number of rows, and these tell one from the next
_SAMPLE_CELLS = 1 << 22  # of vectors
# The variance of a row's score before any label is seen, over that of the noise: from a column that hardly matters to
# one that decides the target. The loss is flat within a factor of five.
_STRENGTHS = (0.04, 0.2, 1.0, 5.0, 25.0)
_TRIED_TARGETS = 3  # the commonest classes speak for the rest
_COMPONENTS = 64  # on sentence embeddings, more gained nothing
_SHOWN = 16  # components, coordinates or tags that the trees may also combine with each other and with other columns
_FIXED_BINS = 32
_MOST_TARGETS = 256  # each has a weight for every term, so a full vocabulary then takes 200 MB


def most_statistic_targets(schema: Schema) -> int:
    """Trees read terms and vectors only through scores, so classes that shared a score could not be told apart."""
    kinds = {column.kind for column in schema.columns if not column.tokenizer.is_plain}
    return _MOST_TARGETS if kinds & {"text", "tags", "embedding"} else MAX_STATISTIC_TARGETS


def linear_spec(field: int, dataset: Dataset, objective: Objective) -> LinearSpec:
    """Of a few priors, take the one whose ordered scores follow the target best."""
    rows, opens_block = _sample(field, dataset)
    sample = dataset.table.compact(field).take(rows)
    values = objective.statistic_targets(dataset.targets[rows]).values
    weights, targets = values[:, 0], values[:, 1:] / np.maximum(values[:, :1], np.float32(1e-30))
    spreads = np.sqrt(np.average((targets - objective.priors) ** 2, axis=0, weights=weights))
    # Scores are binned up to 8 from zero: that much in log odds, or 4 standard deviations.
    units = None if objective.loss.is_classification else np.where(spreads > 0, spreads / 2, 1)
    tried, fits = np.argsort(-spreads, kind="stable")[:_TRIED_TARGETS], []
    for inputs, variances in _priors(field, dataset, sample):
        design = inputs.design(sample)
        variances = np.pad(variances, (0, max(design.vectors.shape[1] - len(variances), 0))).astype(np.float32)
        for strength in _STRENGTHS:
            learner = Learner(inputs, strength * variances, objective.priors, units)
            few = replace(learner, priors=learner.priors[tried], units=None if units is None else units[tried])
            scores = few.run(few.start(), design, np.arange(len(rows)), values[:, [0, *1 + tried]], opens_block).T
            if units is None:
                scores = 1 / (1 + (1 / few.priors - 1) * np.exp(-scores.clip(-30, 30))) - few.priors
            fits.append((_explained(scores, targets[:, tried] - few.priors, weights), learner))
    return LinearSpec.of(field, max(fits, key=lambda fit: fit[0])[1])


def _explained(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The squares that the best multiple of the scores removes: their scale is the trees' affair."""
    return float(((weights @ (scores * targets)).clip(0) ** 2 / (weights @ scores**2 + 1e-30)).sum())


def _sample(field: int, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Rows in random order, and which of them open a block. Groups stay together."""
    schema, groups, rng = dataset.table.schema, dataset.learning.groups, np.random.default_rng(0)
    size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(schema.columns[schema.fields[field].column].length, 1))
    blocks = rng.permutation(dataset.n_learning) if groups is None else rng.permutation(groups.max() + 1)[groups]
    rows = np.argsort(blocks, kind="stable")[:size]
    return rows, np.diff(blocks[rows], prepend=-1) != 0


def _priors(
    field: int, dataset: Dataset, sample: Words | Vectors
) -> list[tuple[TermInputs | VectorInputs, np.ndarray]]:
    """Ways to take the inputs, each with variances for their weights that give a row's score a variance of 1."""
    if isinstance(sample, Vectors):
        inputs = _vector_inputs(sample.matrix)
        return [(inputs, np.ones(sum(inputs.axes.shape)))]
    # As in TF-IDF, a rare term may weigh more. Some columns' terms add up, as a basket's do, and others' say one thing.
    counts = _counts(field, dataset)
    variances = np.log1p(dataset.n_learning / (counts + 1)) ** 2
    variances /= np.average(variances, weights=counts + 1e-9)
    n_terms = max(len(sample.ids) / (len(sample.starts) - 1), 1)
    return [(TermInputs(damped=True), variances), (TermInputs(damped=False), variances / n_terms)]


def _counts(field: int, dataset: Dataset) -> np.ndarray:
    """The learning rows that each term is in."""
    starts, ids = dataset.table.compact(field)
    counts = np.zeros(dataset.table.schema.fields[field].n_levels, np.int64)
    np.add.at(counts, ids[: starts[dataset.n_learning]], 1)
    return counts


def _vector_inputs(matrix: np.ndarray) -> VectorInputs:
    known = np.ma.masked_invalid(matrix.astype(np.float64))
    centre, spreads = known.mean(axis=0).filled(0), known.std(axis=0).filled(0) * np.sqrt(matrix.shape[1])
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-30)
    inputs = VectorInputs(centre.astype(np.float32), scales.astype(np.float32), np.zeros(0))
    axes = randomized_svd(inputs.standardised(matrix), min(_COMPONENTS, *matrix.shape), n_iter=2, random_state=0)[2]
    return inputs._replace(axes=np.ascontiguousarray(axes.T))


def fixed_spec(linear: LinearSpec, dataset: Dataset) -> FixedSpec:
    """What no linear model can give the trees: a vector's own directions, or the number of terms and common tags."""
    schema, field, inputs = dataset.table.schema, linear.field, linear.learner.inputs
    if isinstance(inputs, VectorInputs):
        is_short = len(inputs.centre) <= _SHOWN
        weights = np.eye(len(inputs.centre)) if is_short else inputs.scales[:, None] * inputs.axes[:, :_SHOWN]
    else:
        counts = _counts(field, dataset)
        n_tags = _SHOWN if schema.columns[schema.fields[field].column].kind == "tags" else 0
        common = np.argsort(-counts, kind="stable")[:n_tags]
        weights = np.column_stack([np.ones(len(counts)), np.arange(len(counts))[:, None] == common])
    weights = np.ascontiguousarray(weights, np.float32)
    sample = dataset.table.compact(field).take(sampled(np.arange(dataset.n_learning), _SAMPLE_ROWS // 4))
    numbers = project(sample, weights.astype(np.float64), inputs.centre, damped=False)
    projections = (
        Projection(field, UNLEARNT, own.copy(), inputs.centre, False, find_borders(column, _FIXED_BINS))
        for own, column in zip(weights.T, numbers.T, strict=True)
    )
    return FixedSpec.of(field, [own for own in projections if len(own.borders)])
