"""Builds HTML and SVG in which every plain string is text."""

from __future__ import annotations

import functools
import html
from collections.abc import Iterable, Sequence
from importlib import resources

from onnxfix.report.terminal import printable


class Markup(str):
    """Already escaped."""


def joined(parts: Iterable[object]) -> Markup:
    """Lists are flattened, and None is left out."""
    return Markup(
        "".join(
            part
            if isinstance(part, Markup)
            else joined(part)
            if isinstance(part, list)
            else html.escape(printable(str(part)))
            for part in parts
            if part is not None
        )
    )


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """`name` may carry classes, as in "span.error"."""
    name, *classes = name.split(".")
    pairs = {key.replace("_", "-"): value for key, value in attributes.items()} | (
        {"class": " ".join(classes)} if classes else {}
    )
    opening = "".join(f' {key}="{html.escape(str(value))}"' for key, value in pairs.items())
    return Markup(f"<{name}{opening}>{joined(children)}</{name}>")


def table(head: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    body = [tag("tr", [tag("td", cell) for cell in row]) for row in rows]
    return tag(
        "div.scroll", tag("table", tag("thead", tag("tr", [tag("th", cell) for cell in head])), tag("tbody", body))
    )


@functools.cache
def _style() -> Markup:
    return tag("style", Markup(resources.files(__package__).joinpath("style.css").read_text(encoding="utf-8")))


def styled(*children: object) -> Markup:
    # The ignore classes keep MathJax from reading a "$" in a name as a formula.
    return tag("div.onnxfix.tex2jax_ignore.mathjax_ignore", _style(), *children)
