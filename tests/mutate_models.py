"""Damage model files, repair their checksums, then load and use them under a memory cap.

    python tests/mutate_models.py 10000

Each file must either work or raise ValueError. Any other error, a crash or a hang ends the run with a non-zero exit.
With NUMBA_BOUNDSCHECK=1 a stray read does so too.
"""

import argparse
import copy
import faulthandler
import hashlib
import io
import resource
import warnings
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq

from ordboost.cli.inspect import echo_summary
from ordboost.explain.contributions import contribution_columns
from ordboost.frames import open_source
from ordboost.model.body import ARRAYS_OF_VERSION_1, join_body, split_body
from ordboost.model.file import from_bytes, seal, to_bytes, unseal, version_of
from ordboost.model.onnx.conversion import convert
from ordboost.model.predictions import decide, intervals, prediction_columns

GOLDEN = Path(__file__).parent / "golden"
MEMORY_CAP = 1 << 30  # beyond what the process holds after its first predictions
SECONDS_A_FILE = 60
INTEGERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 4, 16, 17, 63, 254, 255, 256, 2**16, 2**31 - 1, 2**32, 2**63 - 1]
FLOATS = [np.nan, np.inf, -np.inf, 0.0, -1.0, 1e-45, 3e38, -3e38]
WORDS = [
    "",
    "numeric",
    "datetime",
    "mixed",
    "text",
    "level",
    "words",
    "tags",
    "vector",
    "label",
    "hour",
    ",",
    "softmax",
    "<U9",
    "<f4",
]
JSON_VALUES = [None, True, False, [], {}, [[]], "\ud800", 2**64, 10**30, *INTEGERS, *FLOATS, *WORDS * 2]


def pick(rng, items):
    return items[rng.integers(len(items))]


def scrambled(data, rng):
    data = bytearray(data)
    start = rng.integers(len(data))
    data[start : start + pick(rng, [0, 1, 1, 1, 4, 100])] = rng.bytes(pick(rng, [0, 1, 1, 1, 4]))
    return bytes(data)


def change_array(arrays, rng):
    name = pick(rng, [name for name, array in arrays.items() if len(array)])
    array = arrays[name] = arrays[name].copy()
    row, other = rng.integers(len(array), size=2)
    cells, place, how = array.reshape(-1), rng.integers(array.size), rng.integers(8)
    if how == 0:
        arrays[name] = pick(rng, [array[:row], np.delete(array, row, 0), np.insert(array, row, array[other], 0)])
    elif how == 1:
        array[[row, other]] = array[[other, row]]
    elif how in (2, 3):
        cells[place : place + 1] += np.array(pick(rng, [-2, -1, 1, 2])).astype(array.dtype)
    else:
        cells[place] = np.array(pick(rng, FLOATS if array.dtype.kind == "f" else INTEGERS)).astype(array.dtype)


def change_document(node, rng):
    key = pick(rng, list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        change_document(node[key], rng)
    elif rng.random() < 0.1:
        del node[key]
    else:
        alike = [value for value in JSON_VALUES if type(value) is type(node[key])]
        node[key] = copy.deepcopy(pick(rng, alike if alike and rng.random() < 0.7 else JSON_VALUES))


def changed_body(body, version, rng):
    document, arrays = split_body(body, version)
    if len(arrays["spread"]) and rng.random() < 0.3:
        arrays["spread"] = np.frombuffer(changed_body(arrays["spread"].data, version, rng), np.uint8)
    else:
        for _ in range(pick(rng, [1, 1, 1, 2, 4])):
            if rng.random() < 0.6 and any(map(len, arrays.values())):
                change_array(arrays, rng)
            else:
                change_document(document, rng)
    body = join_body(document, arrays)
    return body if version > 1 else body[: -8 * (len(arrays) - ARRAYS_OF_VERSION_1)]  # without the later, empty arrays


def mutated(data, rng):
    how = rng.integers(10)
    if how == 0:  # the header, or the compressed stream
        cut = pick(rng, [28, len(data) - 32])
        unsealed = scrambled(data[:cut], rng) + data[cut:-32]
        return unsealed + hashlib.sha256(unsealed).digest()
    body, version = unseal(data), version_of(data)
    return seal(scrambled(body, rng) if how == 1 else changed_body(body, version, rng), version)


def use(model, rows):
    source = open_source(rows)
    responses = model.respond(model.raw_scores(source))
    decide(responses, model.link, model.classes)
    model.raw_score_of(rows.slice(0, 1).to_pylist()[0])
    if model.spread is not None:
        intervals(model, source, responses, 0.8)
    if model.record.task:
        prediction_columns(model, source)
        contribution_columns(model, source.take([0, 1]))
        with redirect_stdout(io.StringIO()):
            echo_summary(model)
        convert(model)
    to_bytes(model)


def outcome(data, rows):
    try:
        model = from_bytes(data)
    except ValueError:
        return "refused when loaded"
    try:
        use(model, rows)
    except TypeError as error:
        assert "holds the nested cell" in str(error), error
        return "loaded, and refused a column's type"
    except ValueError:
        return "refused when used"
    return "predicted"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first mutation's seed")
    args = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # huge leaves overflow
    faulthandler.enable()
    rows = pq.read_table(GOLDEN / "v2" / "rows.parquet")  # with every column of the earlier files too
    originals = [path.read_bytes() for path in sorted(GOLDEN.glob("v*/*.ordboost"))]
    assert {outcome(data, rows) for data in originals} == {"predicted"}
    cap = psutil.Process().memory_info().vms + MEMORY_CAP
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    outcomes = Counter()
    for seed in range(args.first, args.first + args.count):
        faulthandler.dump_traceback_later(SECONDS_A_FILE, exit=True)
        rng = np.random.default_rng(seed)
        try:
            outcomes[outcome(mutated(pick(rng, originals), rng), rows)] += 1
        except Exception as error:
            error.add_note(f"To repeat it: python {__file__} 1 --first {seed}")
            raise
    for name, count in outcomes.most_common():
        print(f"{count:7,} {name}")


if __name__ == "__main__":
    main()
