"""If, where TensorRT refuses it: with branches whose results differ in shape, or at all."""

from __future__ import annotations

import onnx_ir as ir

from onnxfix.analysis.facts import data_axes, fact
from onnxfix.graph.edit import subgraphs
from onnxfix.passes.lowering.table import refused
from onnxfix.targets import Targets


@refused("If")
def _refusal(node: ir.Node, targets: Targets) -> str | None:
    if any(map(data_axes, node.outputs)):
        return None  # freeze_outputs takes it apart
    for a, b in zip(*(body.outputs for body in subgraphs(node))):
        shapes = fact(a).shape, fact(b).shape
        ranks = {None if shape is None else len(shape) for shape in shapes}
        if len(ranks) > 1 or (shapes[0] != shapes[1] and targets.before("10.11")):
            return "its branches differ in shape: IIfConditionalOutputLayer inputs must have the same shape"
    return "before 8.0 the condition must be a weight" if targets.before("8.0") else None
