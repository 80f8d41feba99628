"""Turns a Loop that grows a tensor, `torch.cat((so_far, row))`, into one that stacks its rows."""

from __future__ import annotations

import onnx_ir as ir

from onnxfix.analysis import dims
from onnxfix.analysis.facts import fact, rank, shape
from onnxfix.graph.edit import attribute, kind, operand
from onnxfix.passes.builder import Builder


def _appending(body: ir.Graph, state: int) -> ir.Node | None:
    carried, grown = body.inputs[state + 2], body.outputs[state + 1]
    node = grown.producer()
    if node is None or kind(node) != "Concat" or attribute(node, "axis") != 0 or len(node.inputs) != 2:
        return None
    only_grows = node.inputs[0] is carried and len(carried.uses()) == 1 and not grown.uses()
    return node if only_grows and fact(operand(node, 1)).shape else None


def growing_states(node: ir.Node) -> list[int]:
    states = range(len(node.inputs) - 2) if kind(node) == "Loop" else ()
    return [state for state in states if _appending(attribute(node, "body"), state)]


def stack_rows(op: Builder, node: ir.Node) -> list[ir.Value] | None:
    growing = growing_states(node)
    if not growing:
        return None
    body = attribute(node, "body").clone(allow_outer_scope_values=True)
    for state in reversed(growing):
        concat = body.outputs.pop(state + 1).producer()
        body.inputs.pop(state + 2)
        row = ir.node("Identity", [operand(concat, 1)], name=op.names.temporary(f"{op.stem}/row"))
        row.outputs[0].name = op.names.temporary(f"{op.stem}/row_output")
        body.append(row)
        body.outputs.append(row.outputs[0])
        body.remove(concat, safe=True)
    inputs = [value for index, value in enumerate(node.inputs) if index - 2 not in growing]
    results = op.node("Loop", inputs, {"body": body}, len(node.outputs))
    stacks, results = results[-len(growing) :][::-1], results[: -len(growing)]
    for state, stack in zip(growing, stacks):
        initial, (trips, each, *rest) = operand(node, state + 2), shape(stack)
        joined = op.reshape(stack, [dims.product([trips, each]), *rest])
        results.insert(state, op.Concat(initial, joined, axis=0) if rank(initial) == rank(joined) else joined)
    return results
