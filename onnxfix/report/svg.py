"""Lays a small graph out from top to bottom, as SVG."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from onnxfix.report.markup import Markup, tag

_LETTER, _LINE, _GAP, _ROW, _LONGEST = 6.8, 14, 14, 76, 26


@dataclass(frozen=True)
class Card:
    lines: tuple[str, ...]
    style: str = ""
    parents: tuple[int, ...] = ()
    """Earlier cards."""


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"\u2026{text[1 - _LONGEST :]}"


def _rows(cards: Sequence[Card]) -> tuple[list[int], list[list[int]], list[list[int]]]:
    """Each point's row, the points of each row, and each edge's points. Points beyond the cards are edges' bends."""
    depth: list[int] = []
    for card in cards:
        depth.append(max((depth[parent] + 1 for parent in card.parents), default=0))
    for index in reversed(range(len(cards))):
        below = [depth[child] for child, card in enumerate(cards) if index in card.parents]
        depth[index] = min(below) - 1 if below and not cards[index].parents else depth[index]
    edges = []
    for child, card in enumerate(cards):
        for parent in card.parents:
            bends = range(depth[parent] + 1, depth[child])
            edges.append([parent, *range(len(depth), len(depth) + len(bends)), child])
            depth += bends
    return depth, [[point for point, row in enumerate(depth) if row == level] for level in range(max(depth) + 1)], edges


def draw(cards: Sequence[Card], description: str) -> Markup:
    if not cards:
        return tag("p.dim", "nothing to draw")
    depth, rows, edges = _rows(cards)
    widths = [_LETTER * max(len(_short(line)) for line in card.lines) + 18 for card in cards] + [0.0] * len(depth)
    links, x = [pair for edge in edges for pair in itertools.pairwise(edge)], dict[int, float]()
    for row in rows:
        # Each goes under the middle of its parents, and then all move apart.
        wanted = {point: statistics.fmean([x[a] for a, b in links if b == point] or [0]) for point in row}
        right = -1e9
        for point in sorted(row, key=wanted.__getitem__):
            x[point] = max(wanted[point], right + widths[point] / 2)
            right = x[point] + widths[point] / 2 + _GAP
        drift = statistics.fmean([x[point] - wanted[point] for point in row] or [0])
        x.update({point: x[point] - drift for point in row})
    left = min(x[point] - widths[point] / 2 for point in x) - 4
    width, tall = max(x[point] + widths[point] / 2 for point in x) + 4 - left, 3 * _LINE + 8
    shapes = []
    for edge in edges:
        path = f"M{x[edge[0]] - left:.0f},{depth[edge[0]] * _ROW + tall}"
        for a, b in itertools.pairwise(edge):
            start, end, top = x[a] - left, x[b] - left, depth[b] * _ROW
            path += f"V{top - _ROW + tall}C{start:.0f},{top - 12} {end:.0f},{top - 18} {end:.0f},{top - 5}"
        shapes += [tag("path.edge", d=path), tag("path.tip", d=f"M{end:.0f},{top}l-4,-6h8z")]
    for index, card in enumerate(cards):
        centre, top = round(x[index] - left), depth[index] * _ROW
        first = top + tall / 2 - _LINE * (len(card.lines) - 1) / 2 + 4
        texts = [
            tag("text" if number else "text.operator", _short(line), x=centre, y=first + _LINE * number)
            for number, line in enumerate(card.lines)
        ]
        frame = tag("rect", x=round(centre - widths[index] / 2), y=top, width=round(widths[index]), height=tall, rx=6)
        shapes.append(tag(f"g.{card.style}" if card.style else "g", tag("title", "\n".join(card.lines)), frame, texts))
    height = (len(rows) - 1) * _ROW + tall + 4
    return tag(
        "svg",
        shapes,
        viewBox=f"0 -2 {width:.0f} {height}",
        width=round(width),
        height=height,
        role="img",
        aria_label=description,
    )
