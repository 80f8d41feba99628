"""Swaps the raw data of tensors inside a serialised model, without parsing or copying the rest.

protobuf copies every field that it parses or writes, which would hold the weights in memory several times.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar


class Piece(Protocol):
    @property
    def nbytes(self) -> int: ...


_Data = TypeVar("_Data", bound=Piece)
_RAW_DATA, _DEEPEST = "raw data", 100
# By message and field number, from onnx.proto.
_INSIDE = {
    ("model", 7): "graph",
    ("graph", 1): "node",
    ("graph", 5): "tensor",
    ("node", 5): "attribute",
    ("attribute", 5): "tensor",
    ("attribute", 6): "graph",
    ("tensor", 9): _RAW_DATA,
}


def _number(view: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value, at = value | (view[at] & 127) << shift, at + 1
        if view[at - 1] < 128:
            return value, at
    raise ValueError("a number is too long")


def _encoded(value: int) -> memoryview:
    digits = [value >> shift & 127 | 128 for shift in range(0, max(value.bit_length(), 1), 7)]
    return memoryview(bytes([*digits[:-1], digits[-1] & 127]))


def _sized_fields(view: memoryview) -> Iterator[tuple[int, int, int, int]]:
    """Each one's number, and where its length starts, its content starts and its content ends."""
    at = 0
    while at < len(view):
        key, start = _number(view, at)
        if key & 7 in (1, 5):
            at = start + (8 if key & 7 == 1 else 4)
            continue
        length, at = _number(view, start)
        if key & 7 not in (0, 2) or (key & 7 and at + length > len(view)):
            raise ValueError("a field is malformed or cut short")
        if key & 7:
            yield key >> 3, start, at, at + length
            at += length


def swap_raw_data(
    view: memoryview,
    may_hold: Callable[[memoryview], bool],
    swap: Callable[[memoryview], _Data],
    message: str = "model",
    depth: int = 0,
) -> list[memoryview | _Data]:
    """The pieces of the new serialisation. Only fields that `may_hold` accepts are looked into."""
    pieces: list[memoryview | _Data] = []
    done = 0
    for number, head, start, end in _sized_fields(view):
        inner = _INSIDE.get((message, number))
        if inner and depth < _DEEPEST and may_hold(view[start:end]):
            content = view[start:end]
            new = [swap(content)] if inner == _RAW_DATA else swap_raw_data(content, may_hold, swap, inner, depth + 1)
            pieces += [view[done:head], _encoded(sum(piece.nbytes for piece in new)), *new]
            done = end
    return [*pieces, view[done:]]
