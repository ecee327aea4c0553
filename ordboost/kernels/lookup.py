"""Look levels and their combinations up in a fitted model's tables."""

import numpy as np

from ordboost.kernels.jit import inlined, kernel


@inlined
def _find(slots: np.ndarray, key: int) -> np.uint64:
    """The slot that holds `key`, or the empty one where it belongs. A slot is (key, row), and -1 marks it empty."""
    mask = np.uint64(len(slots) - 1)
    slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & mask
    while slots[slot, 0] != key and slots[slot, 0] != -1:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def index_keys(keys: np.ndarray, slots: np.ndarray) -> None:
    for row, key in enumerate(keys):
        slot = _find(slots, key)
        slots[slot, 0], slots[slot, 1] = key, row


@kernel
def look_up(
    digits: np.ndarray,
    layout: np.ndarray,
    parts: np.ndarray,
    slots: np.ndarray,
    tables: np.ndarray,
    keys: np.ndarray,
    bins: np.ndarray,
    n_levels: int,
    n_numbers: int,
) -> None:
    """Fill the bins of every level and statistic.

    `digits` starts with the codes of `n_levels` features, whose bins come just before the statistics'. It ends in
    space for the first `n_numbers` rows of `bins`, which are parts of keys.

    `layout` has a row for each key and one to end it: its first part, slot, table byte and row of `bins`. A part is
    (row of `digits`, radix). A key without slots indexes its table directly.
    """
    for level in range(n_levels):
        for row in range(len(keys)):
            bins[layout[0, 3] - n_levels + level, row] = min(digits[level, row], 255)
    for number in range(n_numbers):
        for row in range(len(keys)):
            digits[len(digits) - n_numbers + number, row] = bins[number, row]
    for key in range(len(layout) - 1):
        start, stop = layout[key], layout[key + 1]
        for row in range(len(keys)):
            keys[row] = 0
        for part in range(start[0], stop[0]):
            source, radix = digits[parts[part, 0]], parts[part, 1]
            for row in range(len(keys)):
                keys[row] = keys[row] * radix + source[row]
        own_slots = slots[start[1] : stop[1]]
        if len(own_slots):
            for row in range(len(keys)):
                keys[row] = own_slots[_find(own_slots, keys[row]), 1]
        n_features = stop[3] - start[3]
        for feature in range(n_features):
            table, out = tables[start[2] + feature :], bins[start[3] + feature]
            for row in range(len(keys)):
                out[row] = table[np.uint64(keys[row] * n_features)]
