"""What TensorRT's plugins compute, in plain NumPy. onnxruntime runs none of them.

These share no code with the rewrites that they check.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from onnxfix.graph.runtime import Array

Settings = Mapping[str, Any]
_EFFICIENT_CANDIDATES = 5000


def _iou(a: Array, b: Array, extra: float = 0) -> Any:
    sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    if (sides < 0).any():
        return 0.0
    both, areas = np.prod(sides + np.float32(extra)), [np.prod(box[2:] - box[:2] + np.float32(extra)) for box in (a, b)]
    return both / (areas[0] + areas[1] - both) if both > 0 else 0.0


def _batch_tile(_: Settings, like: Array, repeated: Array) -> list[Array]:
    return [np.repeat(repeated, len(like), axis=0)]


def _decoded(settings: Settings, boxes: Array, anchors: Array | None) -> Array:
    """[images, boxes, 1 or classes, 4] as corners."""
    if anchors is not None:
        anchors = anchors[:, :, None]
    if not settings.get("box_coding", 0):
        if anchors is None:
            return np.concatenate(
                [np.minimum(boxes[..., :2], boxes[..., 2:]), np.maximum(boxes[..., :2], boxes[..., 2:])], -1
            )
        return np.asarray(_decoded(settings, boxes, None) + _decoded(settings, anchors, None))
    centre, size = boxes[..., :2], boxes[..., 2:]
    if anchors is not None:
        centre, size = centre * anchors[..., 2:] + anchors[..., :2], anchors[..., 2:] * np.exp(size)
    return np.concatenate([centre - size / 2, centre + size / 2], -1)


def _efficient_nms(settings: Settings, boxes: Array, scores: Array, anchors: Array | None = None) -> list[Array]:
    scores = scores.reshape(scores.shape[:3])
    images, length, classes = len(scores), int(np.size(scores, 1)), int(np.size(scores, 2))
    boxes = np.broadcast_to(
        _decoded(settings, boxes.reshape(images, length, -1, 4), anchors), (images, length, classes, 4)
    )
    if settings.get("score_activation", 0):
        scores = 1 / (1 + np.exp(-scores))
    most = settings.get("max_output_boxes", 100)
    count, labels = np.zeros((images, 1), np.int32), np.zeros((images, most), np.int32)
    kept_boxes, kept_scores = np.zeros((images, most, 4), boxes.dtype), np.zeros((images, most), scores.dtype)
    for image in range(images):
        pairs = [
            pair
            for pair in np.argwhere(scores[image] >= np.float32(settings.get("score_threshold", 0.5)))
            if pair[1] != settings.get("background_class", -1)
        ]
        kept = 0
        for box, label in sorted(pairs, key=lambda pair: -scores[image][tuple(pair)])[:_EFFICIENT_CANDIDATES]:
            rivals = (row for row in range(kept) if settings.get("class_agnostic", 0) or labels[image, row] == label)
            if kept < most and all(
                _iou(kept_boxes[image, row], boxes[image, box, label]) < np.float32(settings.get("iou_threshold", 0.5))
                for row in rivals
            ):
                kept_boxes[image, kept], kept_scores[image, kept] = boxes[image, box, label], scores[image, box, label]
                labels[image, kept] = label
                kept += 1
        count[image] = kept
    return [count, kept_boxes, kept_scores, labels]


REFERENCES: dict[str, Callable[..., list[Array]]] = {
    "BatchTilePlugin_TRT": _batch_tile,
    "_BatchTilePlugin_TRT": _batch_tile,
    "EfficientNMS_TRT": _efficient_nms,
}
