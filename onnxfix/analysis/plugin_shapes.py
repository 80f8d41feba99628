"""What the plugin nodes that onnxfix knows give out. Each keeps images apart along axis 0 of every tensor."""

from __future__ import annotations

from collections.abc import Callable

import onnx_ir as ir

from onnxfix.analysis.facts import dtype, shape
from onnxfix.analysis.schema_inference import Inferred
from onnxfix.graph.edit import attribute, operand

PADDED_NMS = "PaddedNms"
"""A node of onnxfix's own. It stands for a target's NMS until the batch is settled, and is never saved."""

_INT32, _INT64 = ir.DataType.INT32, ir.DataType.INT64


def _batch_tile(node: ir.Node) -> list[Inferred]:
    return [(dtype(operand(node, 1)), (shape(operand(node))[0], *shape(operand(node, 1))[1:]))]


def _detections(node: ir.Node, rows: int, class_type: ir.DataType | None) -> list[Inferred]:
    images, real = shape(operand(node))[0], dtype(operand(node))
    return [
        (_INT32, (images, 1)),
        (real, (images, rows, 4)),
        (real, (images, rows)),
        (class_type or real, (images, rows)),
    ]


def _padded_nms(node: ir.Node) -> list[Inferred]:
    images = shape(operand(node))[0]
    return [(_INT64, (images, attribute(node, "rows"), 2)), (_INT64, (images, 1))]


RULES: dict[str, Callable[[ir.Node], list[Inferred]]] = {
    "BatchTilePlugin_TRT": _batch_tile,
    "_BatchTilePlugin_TRT": _batch_tile,
    "EfficientNMS_TRT": lambda node: _detections(node, attribute(node, "max_output_boxes", 100), _INT32),
    PADDED_NMS: _padded_nms,
}
