"""A model's inputs and outputs, with each axis coloured by where it comes from."""

from __future__ import annotations

import math

from onnxfix.analysis import dims
from onnxfix.analysis.dims import Dim
from onnxfix.analysis.outline import Box, Outline
from onnxfix.report.markup import Markup, joined, table, tag

_ORIGINS: tuple[dims.Origin, ...] = ("data", "input", "batch")


def origin(size: Dim) -> str:
    return next((name for name in _ORIGINS if dims.comes_from(size, name)), "fixed")


def _axis(size: Dim) -> Markup:
    most = dims.upper(size)
    text = str(size) if origin(size) != "data" else f"? \u2264 {int(most)}" if math.isfinite(most) else "?"
    return tag(f"code.chip.{origin(size)}", text, title=origin(size))


def _described(box: Box | None) -> Markup:
    if box is None:
        return tag("span.dim", "none")
    axes = "unknown rank" if box.shape is None else list(map(_axis, box.shape)) or "scalar"
    return joined([axes, " ", tag("span.dim", box.element.name.lower() if box.element else "")])


def ports(boxes: Outline) -> dict[tuple[str, str], Box]:
    return {(box.role, box.name): box for box in boxes if box.role in ("input", "output")}


def of_interface(*sides: Outline) -> Markup:
    """Of one model, or of a model before and after."""
    listed = list(map(ports, sides))
    rows = (
        [role, tag("code", name), *(_described(side.get((role, name))) for side in listed)]
        for role, name in dict.fromkeys(key for side in listed for key in side)
    )
    legend = tag(
        "p",
        tag("span.dim", "an axis is "),
        [
            tag(f"span.chip.{name}", text)
            for name, text in (
                ("fixed", "fixed"),
                ("batch", "the batch"),
                ("input", "set by an input"),
                ("data", "set by the data"),
            )
        ],
    )
    return joined([table(["", "name", *(["shape"] if len(sides) == 1 else ["before", "after"])], rows), legend])
