"""The twin of `model.evaluator` in the graph.

ONNX's tree operators know neither oblivious trees nor linear leaves, so this gathers from flat tables instead.
"""

import numpy as np

from ordboost.model.forest import Forest
from ordboost.model.onnx.graph import Graph, Tensor

_CELLS_AT_ONCE = 1 << 21  # rows x trees x levels or outputs, which bounds the memory for a batch of any size


def sum_trees(graph: Graph, forest: Forest, bins: Tensor, n_features: int) -> Tensor:
    """float32 (rows, outputs), from blocks of rows of equal size. The last row pads the last block."""
    n_outputs = forest.values.shape[1]
    most_rows = max(1, _CELLS_AT_ONCE // (len(forest) * max(n_outputs, int(forest.depths.max()))))
    n_rows = graph.Shape(bins, end=1)
    n_blocks = graph.Div(graph.Add(n_rows, most_rows - 1), most_rows)
    size = graph.Div(graph.Add(n_rows, graph.Sub(n_blocks, 1)), n_blocks)
    rows = graph.Min(graph.Range(0, graph.Squeeze(graph.Mul(n_blocks, size)), 1), graph.Sub(n_rows, 1))
    blocks = graph.Gather(bins, graph.Reshape(rows, graph.Concat(n_blocks, size, axis=0)))

    body = graph.subgraph()
    block = body.input(None, np.uint8, ["block", n_features])
    body.output(None, _sum_block(body, forest, block), np.float32, ["block", n_outputs])
    sums = graph.Scan(blocks, body=body.finish("trees"), num_scan_inputs=1)
    return graph.Slice(graph.Reshape(sums, [-1, n_outputs]), [0], n_rows)


def _sum_block(graph: Graph, forest: Forest, block: Tensor) -> Tensor:
    bins = graph.cast(graph.Transpose(block), np.float32)  # (features, rows)
    leaves = _find_leaves(graph, forest, bins)
    changes = graph.Gather(forest.values, leaves)  # (trees, rows, outputs)
    sloped = forest.slope_features >= 0
    if sloped.any():
        own = graph.Gather(bins, np.maximum(forest.slope_features, 0))
        shifted = graph.Sub(own, forest.slope_origins[:, None].astype(np.float32))
        inputs = graph.Mul(shifted, graph.Min(own, sloped[:, None].astype(np.float32)))  # 0 for bin 0 or no slope
        changes = graph.Add(changes, graph.Mul(graph.Gather(forest.slopes, leaves), graph.Unsqueeze(inputs, [2])))
    return graph.ReduceSum(changes, [0], keepdims=0)


def _find_leaves(graph: Graph, forest: Forest, bins: Tensor) -> Tensor:
    """int32 (trees, rows). Each distinct question is asked once, and one that never holds fills shallow trees."""
    questions, which = np.unique(np.vstack([forest.splits, [0, 1, 0]]), axis=0, return_inverse=True)
    asked = graph.Gather(bins, questions[:, 0])
    low, high = questions[:, 1:2].astype(np.float32), questions[:, 2:].astype(np.float32)
    answers = graph.cast(graph.And(graph.LessOrEqual(low, asked), graph.LessOrEqual(asked, high)), np.float32)
    levels = np.arange(forest.depths.max())[:, None]
    splits = np.where(levels < forest.depths, forest.first_splits[:-1] + levels, -1)
    bits = graph.Reshape(graph.Gather(answers, which.ravel()[splits].astype(np.int32)), [len(levels), -1])
    leaves = graph.Reshape(graph.MatMul((1 << levels.T).astype(np.float32), bits), [len(forest), -1])
    return graph.Add(graph.cast(leaves, np.int32), forest.first_leaves[:-1, None].astype(np.int32))
