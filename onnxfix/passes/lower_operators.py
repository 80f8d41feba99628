"""Replaces the operators that a target lacks or gets wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import onnx_ir as ir

from onnxfix.analysis import operators
from onnxfix.analysis.facts import constant
from onnxfix.errors import InputError, unknown_name
from onnxfix.findings import Finding
from onnxfix.graph.edit import all_nodes, kind, name_of
from onnxfix.passes.builder import Builder
from onnxfix.passes.folding import fold
from onnxfix.passes.lowering import table
from onnxfix.passes.registry import rewrite
from onnxfix.passes.replace_batch_tile import NAMES as BATCH_TILE
from onnxfix.passes.workspace import Workspace
from onnxfix.targets import Targets, catalogue

_OTHER_PASSES = operators.SIZE_SOURCES | {"Scatter", "ScatterElements", "ScatterND", "PaddedNms", *BATCH_TILE}
_MOST_ROUNDS = 12  # a lowering may use an operator that must be lowered in turn


def _absence(node: ir.Node, targets: Targets) -> str | None:
    support = catalogue.operators().get(kind(node))
    is_plugin = node.op_type in catalogue.releases()["plugins"]
    if node.op_type in _OTHER_PASSES or ((support or is_plugin) and targets.has(node.op_type)):
        return None
    if support is None and not is_plugin:
        return "no TensorRT release has it; the parser looks for a plugin of that name"
    lacking = f"missing from {_span(targets.lacking(node.op_type))}"
    if support is None:
        return f"this plugin is {lacking}"
    return (
        "no TensorRT release has it"
        if support.first is None
        else f"{lacking}; first in TensorRT {catalogue.show(support.first)}"
    )


def _span(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{len(names)} targets, from {names[0]} to {names[-1]}"


def _fault(node: ir.Node, targets: Targets) -> tuple[str, str] | None:
    if reason := _absence(node, targets):
        return "unsupported-operator", reason
    reason = table.restriction(node, targets)
    return ("unsupported-form", reason) if reason else None


def _folds_away(node: ir.Node) -> bool:
    deciding = node.inputs if kind(node) == "If" else node.outputs
    return all(constant(value) is not None for value in deciding)


def _find(work: Workspace) -> Iterator[Finding]:
    faults: dict[tuple[str, str, str, bool], list[str]] = {}
    for node in all_nodes(work.graph):
        if fault := _fault(node, work.targets):
            curable = _folds_away(node) or table.has_cure(node)
            faults.setdefault((*fault, kind(node), curable), []).append(name_of(node))
    for (code, reason, operator, curable), nodes in faults.items():
        advice = "" if curable else "onnxfix has no replacement; export without it, or load a plugin for it"
        yield Finding(code, operator, (reason,), tuple(nodes), "lower_operators" if curable else None, advice)


@rewrite(find=_find, turns=(70, 120))
def lower_operators(work: Workspace, *, also: Sequence[str] = ()) -> None:
    """Replaces each operator that a target lacks, refuses in that form or gets wrong, by ones that it has.

    Operators that the targets accept stay. Constants are folded first, which is the whole cure where the parser
    wants a setting as a weight.

    - `also`: operators or plugins to replace even though the targets have them.
    """
    for name in also:
        if name not in table.lowered_operators():
            raise InputError(f"lower_operators: {unknown_name('operator', name, table.lowered_operators())}")

    def is_wanted(node: ir.Node) -> bool:
        return node.op_type in also or _fault(node, work.targets) is not None

    def replacement(op: Builder, node: ir.Node) -> table.Lowered:
        return table.lower(op, node) if is_wanted(node) else None

    for _ in range(_MOST_ROUNDS):
        wanted = [node for node in all_nodes(work.graph) if is_wanted(node)]
        if not wanted:
            return
        fold(work)
        work.require_opset(max(table.oldest_opset(node) for node in wanted))
        if not work.rewrite_each(replacement):
            return
