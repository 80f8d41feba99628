"""Whole-process time and memory of `onnxfix fix --no-verify`, beside the simplifiers' plain clean-up.

pip install onnxslim
python benchmarks/speed.py FOLDER_OF_MODELS
"""

import compileall
import importlib.util
import statistics
import sys
import tempfile
from pathlib import Path

from process import measure

RUNS, LIMIT = 3, 120
TOOLS = {
    "onnxfix": "onnxfix fix {model} -o {out} --no-verify",
    "onnxslim": "onnxslim {model} {out}",
    "onnxsim": "onnxsim {model} {out}",
    "polygraphy": "polygraphy surgeon sanitize {model} --fold-constants -o {out}",
}


def best_time(command, model, limit):
    with tempfile.TemporaryDirectory() as folder:
        arguments = [part.format(model=model, out=Path(folder) / "out.onnx") for part in command.split()]
        first = measure(arguments, limit)
        if first.status:
            return None
        return min([first.seconds, *(measure(arguments, limit).seconds for _ in range(RUNS - 1) if first.seconds < 10)])


def main(folder, limit=LIMIT):
    for package in (*TOOLS, "onnx", "onnx_ir", "onnx_graphsurgeon"):
        compileall.compile_dir(Path(importlib.util.find_spec(package).origin).parent, quiet=2)
    print("| Model |", " | ".join(TOOLS), "| onnxfix / fastest |\n|" + "---|" * (len(TOOLS) + 2))
    ratios = []
    for model in sorted(Path(folder).glob("*.onnx")):
        own, *others = (best_time(command, model, float(limit)) for command in TOOLS.values())
        ratios.append(own / min(filter(None, others), default=float(limit)))
        cells = " | ".join(f"{seconds:.2f}" if seconds else "none" for seconds in (own, *others))
        print(f"| {model.stem} | {cells} | {ratios[-1]:.2f} |", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
