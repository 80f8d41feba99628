"""Rules for If and Loop."""

from __future__ import annotations

import functools

import onnx_ir as ir

from onnxfix.analysis import dims
from onnxfix.analysis.dims import Dim
from onnxfix.analysis.facts import data_axes, fact, rank, shape, sizes
from onnxfix.analysis.infer import runs_to_limit
from onnxfix.graph.edit import attribute, describe, kind, operand, optional
from onnxfix.passes.bounding.bounder import Bounder, rule
from onnxfix.passes.builder import Builder
from onnxfix.passes.folding import as_condition, branch_results, make_harmless


@rule(["If"])
def _choice(b: Bounder, node: ir.Node) -> list[ir.Value]:
    if not node.meta.get("flat"):
        raise b.refusal(node, "it lies inside a Loop")
    op, results = b.op, []
    condition = as_condition(op, b[node.inputs[0]])
    for result, pair in zip(node.outputs, branch_results(node)):
        if fact(result).shape is None:
            raise b.refusal(node, "its branches give results of different rank")
        for size, a, c in zip(shape(result), *map(shape, pair)):
            b.define(size, functools.partial(_chosen_count, b, condition, a, c))
        given = [b.fitted(b[value], result) for value in pair if 0 not in shape(value)]
        results.append(given[0] if len(given) == 1 else op.where(condition, *given))
    return results


def _chosen_count(b: Bounder, condition: ir.Value, then: Dim, otherwise: Dim) -> ir.Value:
    return b.op.where(condition, b.count(then), b.count(otherwise))


def _appended(body: ir.Graph, state: int) -> ir.Value | None:
    """What each pass adds, if a carried value is only ever appended to: `torch.cat((so_far, row))`."""
    carried, node = body.inputs[state + 2], body.outputs[state + 1].producer()
    if node is None or kind(node) != "Concat" or attribute(node, "axis") != 0 or len(carried.uses()) != 1:
        return None
    return node.inputs[1] if len(node.inputs) == 2 and node.inputs[0] is carried else None


@rule(["Loop"])
def _loop(b: Bounder, node: ir.Node) -> list[ir.Value]:
    """Runs as often as it ever could; the passes beyond the true count change nothing."""
    op, body, limit = b.op, attribute(node, "body"), sizes(optional(node, 0))
    if limit is None or not runs_to_limit(node):
        raise b.refusal(node, "it has no count of passes that is known when it starts")
    count = dims.maximum(limit[0], 0)
    states = range(len(node.inputs) - 2)
    rows = {state: row for state in states if (row := _appended(body, state)) is not None}
    kept = [state for state in states if state not in rows]
    if any(data_axes(node.outputs[state]) for state in kept):
        raise b.refusal(node, "a value that it carries changes size")
    trips = _most_passes(b, node, count)
    stacked = [*rows.values(), *body.outputs[1 + len(states) :]]
    for state in rows:
        _detach_append(body, state)

    def step(inner: Builder, index: ir.Value, carried: list[ir.Value]) -> list[ir.Value]:
        within = Bounder(b.work, inner, b.settings, outer=b)
        within.padded.update({body.inputs[0]: index, body.inputs[1]: inner.const(True)})
        within.padded.update(zip((body.inputs[state + 2] for state in kept), carried))
        for name in list(body.initializers):
            b.work.graph.register_initializer(body.initializers.pop(name))
        within.run(body, copy_all=True)
        for made in list(inner.graph):
            make_harmless(inner, made)
        is_real = inner.Less(index, within.count(count))
        updated = [inner.where(is_real, within[body.outputs[state + 1]], old) for state, old in zip(kept, carried)]
        results = [within[value] for value in stacked]
        for value, padded in zip(stacked, results):
            for axis in (axis for axis in data_axes(value) if _is_local(shape(value)[axis], body)):
                within.flags.append(
                    inner.Not(inner.Equal(within.count(shape(value)[axis]), inner.dim(shape(padded)[axis])))
                )
        flags = [inner.And(is_real, functools.reduce(inner.Or, within.flags))] if within.flags else []
        return [*updated, *results, *(inner.cast(flag, ir.DataType.INT32) for flag in flags)]

    outputs = op.loop(trips, [b[node.inputs[state + 2]] for state in kept], step)
    if len(outputs) > len(node.outputs):
        note = f"{describe(node)} is taken to give results of one size on every pass; a frame where it does not sets `truncated`"
        b.flag(node, op.Greater(op.reduce("ReduceSum", outputs.pop()), 0), note)
    order = [*kept, *rows, *range(len(states), len(node.outputs))]
    results = dict(zip(order, outputs))
    for index, result in enumerate(node.outputs):
        if index in rows:
            results[index] = _joined(b, node, index, results[index], count)
        for axis in data_axes(result):
            b.define(shape(result)[axis], functools.partial(op.dim, shape(results[index])[axis]))
    return [b.fitted(results[index], result) for index, result in enumerate(node.outputs)]


def _most_passes(b: Bounder, node: ir.Node, count: Dim) -> Dim:
    if not dims.comes_from(count, "data"):
        return count
    if dims.upper(count) >= 2**31:
        raise b.refusal(node, "nothing limits how often it runs")
    return max(int(dims.upper(count)), 1)


def _is_local(size: Dim, body: ir.Graph) -> bool:
    return any((symbol.value.producer() or symbol.value).graph is body for symbol in dims.symbols(size))


def _detach_append(body: ir.Graph, state: int) -> None:
    """Let the body give the row in place of the grown tensor."""
    concat = body.outputs[state + 1].producer()
    assert concat is not None
    body.outputs[state + 1] = operand(concat, 1)
    body.remove(concat, safe=True)


def _joined(b: Bounder, node: ir.Node, index: int, stacked: ir.Value, count: Dim) -> ir.Value:
    initial, (trips, each, *rest) = operand(node, index + 2), shape(stacked)
    if 0 in data_axes(initial):
        raise b.refusal(node, "it appends to a tensor whose length depends on the data too")
    joined = b.op.reshape(stacked, [trips * each, *rest])
    before = shape(initial)[0] if rank(initial) == rank(joined) else 0
    b.define(shape(node.outputs[index])[0], lambda: b.count(before + count * each))
    return joined if before == 0 else b.op.concat([b[initial], joined], 0)
