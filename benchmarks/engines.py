"""Two models' engines side by side. Needs a GPU and the tensorrt package.

    python benchmarks/engines.py [--fp16] REFERENCE.onnx FIXED.onnx INPUTS.npz [REFERENCE.onnx FIXED.onnx INPUTS.npz]...

The inputs are one image's, and are repeated to fill the fixed model's batch.
"""

import sys
from pathlib import Path

import gpu
import numpy as np
import onnx


def load(paths, fp16):
    models = {}
    for reference, fixed in zip(paths[::3], paths[1::3]):
        pair = onnx.load(reference), onnx.load(fixed)
        batch = pair[1].graph.input[0].type.tensor_type.shape.dim[0].dim_value or 1
        for side, model in zip(("reference", "fixed"), pair):
            model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = batch
            models[fixed, side] = model, fp16
    return models


def measure(paths, models, built):
    for fixed, inputs in zip(paths[1::3], paths[2::3]):
        batch = models[fixed, "fixed"][0].graph.input[0].type.tensor_type.shape.dim[0].dim_value
        engines = {side: gpu.Engine(engine) for (name, side), engine in built.items() if name == fixed}
        for engine in engines.values():
            engine.load({name: np.repeat(array, batch, 0) for name, array in np.load(inputs).items()})
        gpu.report(f"{Path(fixed).name}, batch {batch}:", engines, ["fixed"])


if __name__ == "__main__":
    given = [argument for argument in sys.argv[1:] if argument != "--fp16"]
    loaded = load(given, "--fp16" in sys.argv)
    measure(given, loaded, gpu.build_all(loaded))
