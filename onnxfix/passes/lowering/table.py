"""The table of lowerings, and of the forms of an operator that some targets refuse."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import onnx_ir as ir

from onnxfix.analysis.facts import fact
from onnxfix.graph.edit import kind, operands
from onnxfix.passes.builder import Builder
from onnxfix.passes.registry import import_all
from onnxfix.targets import Targets

Lowered: TypeAlias = "ir.Value | Sequence[ir.Value | None] | None"
Build = Callable[[Builder, ir.Node], Lowered]
Refusal = Callable[[ir.Node, Targets], "str | None"]


@dataclass(frozen=True)
class _Lowering:
    build: Build
    applies: Callable[[ir.Node], bool]
    oldest_opset: int


_LOWERINGS: dict[str, list[_Lowering]] = {}
_REFUSALS: dict[str, list[Refusal]] = {}


def lowering(
    *names: str, applies: Callable[[ir.Node], bool] = lambda _: True, opset: int = 11
) -> Callable[[Build], Build]:
    """Register a replacement. A plugin is named `*.Name`, since exporters put it in any domain."""

    def register(build: Build) -> Build:
        for name in names:
            _LOWERINGS.setdefault(name, []).append(_Lowering(build, applies, opset))
        return build

    return register


def refused(*names: str) -> Callable[[Refusal], Refusal]:
    """Register a test that gives the reason why a target refuses a node, or gets it wrong."""

    def register(test: Refusal) -> Refusal:
        for name in names:
            _REFUSALS.setdefault(name, []).append(test)
        return test

    return register


@functools.cache
def _load() -> None:
    import_all(__package__)


def _chosen(node: ir.Node) -> _Lowering | None:
    _load()
    listed = _LOWERINGS.get(kind(node)) or (_LOWERINGS.get(f"*.{node.op_type}", []))
    return next((item for item in listed if _is_analysed(node) and item.applies(node)), None)


def _is_analysed(node: ir.Node) -> bool:
    return all(fact(value).shape is not None and fact(value).dtype is not None for value in operands(node))


def restriction(node: ir.Node, targets: Targets) -> str | None:
    _load()
    tests = _REFUSALS.get(kind(node), ()) if _is_analysed(node) else ()
    return next(filter(None, (test(node, targets) for test in tests)), None)


def has_cure(node: ir.Node) -> bool:
    """An operand may be unknown only until an earlier node is lowered, so such a node gets the benefit of the doubt."""
    return _chosen(node) is not None or (not _is_analysed(node) and node.op_type in lowered_operators())


def lower(op: Builder, node: ir.Node) -> Lowered:
    chosen = _chosen(node)
    return None if chosen is None else chosen.build(op, node)


def oldest_opset(node: ir.Node) -> int:
    chosen = _chosen(node)
    return chosen.oldest_opset if chosen else 1


def lowered_operators() -> list[str]:
    _load()
    return sorted({name.rpartition(".")[2] for name in _LOWERINGS})
