"""Draw a tree's rows in proportion to their gradients, and pack their cells."""

import numpy as np

from ordboost.kernels.derivatives import derive
from ordboost.kernels.jit import inlined, routine
from ordboost.kernels.simd import add_up, each_twice, fold, interleave, load, minimum, splat, sqrt, store
from ordboost.kernels.state import BLOCK, MODELS, Rows, Sample, Scratch

POINT = 20  # probabilities add up in fixed point, which is exact and quick


@inlined
def uniform(seed: int, stream: int) -> float:
    """A number in [0, 1) that depends on the arguments alone, whichever thread asks."""
    bits = np.uint64(seed) + np.uint64(stream) * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(31))) * multiplier
    return float(bits >> np.uint64(11)) / 2.0**53


@routine
def draw_sample(rows: Rows, sample: Sample, scratch: Scratch, chunk: int, seed: int, directions: np.ndarray) -> None:
    first, end, segment, first_place = rows.chunks[chunk]
    cell = len(sample.lanes)
    roles = load(sample.roles, segment * 8, 8)
    place = first_place
    for start in range(first, end, BLOCK):
        size = min(BLOCK, end - start)
        gradients, hessians = scratch.derivatives[0], scratch.derivatives[1]
        derive(rows, start, start + size, rows.scores[start * rows.width :], gradients, hessians)
        if len(rows.lanes) > MODELS:
            _project(gradients, hessians, size, directions, scratch.projected)
            gradients, hessians = scratch.projected[0], scratch.projected[1]
        chances = scratch.per_row
        _weigh(gradients[max(sample.first_model, 1) :], size, cell // 8, sample.rate, chances)
        n_picked = _pick(chances, size, uniform(seed, start), scratch.places)
        # Gradients that overflow give every row a chance of 1, and the sample has no room for that.
        for row in scratch.places[: min(n_picked, int(sample.rate * size) + 2)]:
            sample.rows[np.uint64(place)], sample.order[np.uint64(place)] = start + row, place
            scale = roles * (np.float32(1) / chances[row])
            for direction in range(cell // 8):
                at = (direction * BLOCK + row) * MODELS + sample.first_model
                pairs = interleave(each_twice(load(gradients, at, 2)), each_twice(load(hessians, at, 2)))
                store(sample.cells, place * cell + direction * 8, pairs * scale)
            place += 1
    sample.sizes[chunk] = place - first_place
    sample.bounds[chunk, 0, 0], sample.bounds[chunk, 0, 1] = first_place, place


@routine
def _project(gradients: np.ndarray, hessians: np.ndarray, size: int, directions: np.ndarray, out: np.ndarray) -> None:
    width = directions.shape[1]
    for direction in range(len(directions)):
        for row in range(size):
            gradient = hessian = splat(np.float32(0), 16)
            for lane in range(0, width, 16):
                weight = load(directions, direction * width + lane, 16)
                gradient += weight * load(gradients, row * width + lane, 16)
                hessian += weight * weight * load(hessians, row * width + lane, 16)
            store(out[0], (direction * BLOCK + row) * MODELS, fold(gradient, 4))
            store(out[1], (direction * BLOCK + row) * MODELS, fold(hessian, 4))


@routine
def _weigh(gradients: np.ndarray, size: int, directions: int, rate: float, chances: np.ndarray) -> None:
    """Give each row its chance of being drawn: near its gradient's length, but never near zero."""
    for row in range(size):
        square = np.float32(0)
        for direction in range(directions):
            gradient = gradients[np.uint64((direction * BLOCK + row) * MODELS)]
            square += gradient * gradient
        chances[row] = square
    store(chances, size, splat(np.float32(0), 16))
    total = splat(np.float32(0), 16)
    for at in range(0, size, 16):
        total += sqrt(load(chances, at, 16))
    typical = add_up(total) / size + 1e-12
    total = splat(np.float32(0), 16)
    for at in range(0, size, 16):
        importance = sqrt(load(chances, at, 16) + typical * typical)
        store(chances, at, importance)
        total += importance
    scale = rate * size / (add_up(total) - (-size % 16) * typical) if rate < 1 else 1e30
    for at in range(0, size, 16):
        store(chances, at, minimum(load(chances, at, 16) * scale, 1))


@routine
def _pick(chances: np.ndarray, size: int, offset: float, picked: np.ndarray) -> int:
    """Systematic sampling: take a row whenever the running sum of chances passes a whole number."""
    running, taken = np.uint64(offset * 2**POINT), np.uint64(0)
    for row in range(size):
        picked[taken] = row
        running += np.uint64(np.int32(chances[row] * np.float32(2**POINT)))
        taken = running >> np.uint64(POINT)
    return int(np.int64(taken))
