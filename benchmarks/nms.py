"""The default NMS against EfficientNMS_TRT. Needs a GPU and the tensorrt package.

Both take 8,400 boxes and their scores, and give the best 100 boxes, scores and classes, and a count.
"""

import itertools
import sys

import gpu
import numpy as np
import onnx.parser
import onnxruntime

import onnxfix

BOXES, KEPT = 8400, 100
FRAMES = {"sparse": 5, "crowded": 76}  # objects, each found by ten boxes
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'


def plugin(classes, batch):
    return onnx.parser.parse_model(f"""{HEADER} p (float[{batch},{BOXES},4] boxes, float[{batch},{BOXES},{classes}]
    scores)
        => (int32[{batch},1] count, float[{batch},{KEPT},4] b, float[{batch},{KEPT}] s, int32[{batch},{KEPT}] c) {{
        count, b, s, c = EfficientNMS_TRT<score_threshold=0.25, iou_threshold=0.5, max_output_boxes={KEPT},
            background_class=-1, box_coding=0, score_activation=0, plugin_version="1">(boxes, scores) }}""")


def exported(classes):
    """NonMaxSuppression over all classes, and then the best rows, as mmdeploy and Paddle export it."""
    best = "n = Shape(found)  k = Min(n, most)  s, order = TopK(found, k)  rows = Gather(chosen, order)"
    return onnx.parser.parse_model(f"""{HEADER} e (float[1,{BOXES},4] boxes, float[1,{BOXES},{classes}] scores)
        => (float[K,4] b, float[K] s, int32[K] c)
        <int64[1] most = {{{KEPT}}}, float[1] iou = {{0.5}}, float[1] floor = {{0.25}}, int64[2] pair = {{0, 2}}, int64
        one = {{1}}> {{
        by_class = Transpose<perm=[0,2,1]>(scores)
        chosen = NonMaxSuppression(boxes, by_class, most, iou, floor)
        found = GatherND(by_class, chosen)
        {best if classes > 1 else "s = Identity(found)  rows = Identity(chosen)"}
        places = Gather<axis=1>(rows, pair)
        b = GatherND(boxes, places)
        labels = Gather<axis=1>(rows, one)
        c = Cast<to=6>(labels)
    }}""")


def frame(objects, classes, batch):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 580, (batch, BOXES, 2))
    boxes, scores = (
        np.concatenate([corners, corners + rng.uniform(20, 60, corners.shape)], 2),
        rng.uniform(0, 0.1, (batch, BOXES, classes)),
    )
    for image in range(batch):
        for group in rng.permutation(BOXES)[: 10 * objects].reshape(objects, 10):
            boxes[image, group] = boxes[image, group[0]] + rng.normal(0, 3, (10, 4))
            scores[image, group, rng.integers(classes)] = rng.uniform(0.3, 0.95, 10)
    return {"boxes": boxes.astype(np.float32), "scores": scores.astype(np.float32)}


def models():
    found = {}
    for classes, batch in itertools.product((1, 80), (1, 8)):
        found[classes, batch, "EfficientNMS_TRT"] = plugin(classes, batch), False
        found[classes, batch, "onnxfix"] = (
            onnxfix.fix(exported(classes), "trt-8.6", batch=batch, verify=False).model,
            False,
        )
    return found


def measure(built):
    for classes, batch in dict.fromkeys(key[:2] for key in built):
        engines = {key[2]: gpu.Engine(engine) for key, engine in built.items() if key[:2] == (classes, batch)}
        reference = onnxruntime.InferenceSession(exported(classes).SerializeToString())
        for name, objects in FRAMES.items():
            feed = frame(objects, classes, batch)
            want = reference.run(["s"], {key: array[:1] for key, array in feed.items()})[0]
            for label, engine in engines.items():
                got = engine.load(feed)
                if not np.allclose(got["s"].ravel()[: len(want)], want) or got.get("truncated", np.zeros(1)).any():
                    print(f"{label} differs from onnxruntime; truncated: {got.get('truncated')}")
            gpu.report(f"{classes} classes, batch {batch}, {name}:", engines, engines)
        if "--layers" in sys.argv:
            print({name: engine.layer_times() for name, engine in engines.items()})


if __name__ == "__main__":
    measure(gpu.build_all(models()))
