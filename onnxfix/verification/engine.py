"""The levels that build a TensorRT engine and run it."""

from __future__ import annotations

import functools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxfix.analysis.facts import fact
from onnxfix.analysis.samples import concrete_shape
from onnxfix.errors import InputError
from onnxfix.graph.edit import all_nodes, kind, name_of, real_inputs
from onnxfix.graph.runtime import Feed, RunError
from onnxfix.graph.save import save, write_file
from onnxfix.targets import Target, Targets, catalogue
from onnxfix.verification.compare import Mismatch
from onnxfix.verification.engine_compare import compare_engine_outputs
from onnxfix.verification.engine_options import EngineOptions
from onnxfix.verification.outcome import Level
from onnxfix.verification.runner import Runner

_NO_LIBRARY = "neither tensorrt nor tensorrt-rtx is installed; the extra onnxfix[tensorrt-rtx] builds without a GPU"
_STEPS = {
    "import": "loading TensorRT",
    "parse": "parsing",
    "build": "building",
    "load": "loading the engine",
    "run": "running",
}
_IMPORT_SECONDS = 120


@dataclass(frozen=True)
class EngineJob:
    model: ir.Model
    """Analysed."""
    feeds: Sequence[tuple[str, Feed]]
    """Batches, each with what to call it."""
    largest_batch: int
    as_nvinfer: bool = False
    fp16: bool = False


@dataclass(frozen=True)
class Installed:
    """The TensorRT that the child process finds."""

    target: Target | None
    library: str
    problem: str | None
    """Why it cannot build."""
    gpu_problem: str | None = None


def _work(folder: Path, job: dict[str, Any], python: str | None, timeout: float) -> dict[str, Any]:
    """The worker's last result, with "error" set if it failed, crashed or hung."""
    (folder / "job.json").write_text(json.dumps(job))
    command = [python or sys.executable, str(Path(__file__).with_name("engine_worker.py")), str(folder)]
    ending = None
    with (folder / "log").open("wb") as log:
        try:
            status = subprocess.run(
                command, stdout=log, stderr=log, stdin=subprocess.DEVNULL, timeout=timeout, cwd=folder
            ).returncode
            ending = (
                None
                if status == 0
                else f"crashed with {signal.Signals(-status).name if status < 0 else f'exit status {status}'}"
            )
        except subprocess.TimeoutExpired:
            ending = f"was stopped after {timeout:g} s (--build-timeout)"
        except OSError as error:
            raise InputError(f"cannot start {command[0]}: {error.strerror}") from error
    result: dict[str, Any] = (
        json.loads((folder / "result.json").read_text()) if (folder / "result.json").exists() else {}
    )
    if ending or "error" in result:
        lines = (folder / "log").read_text(errors="replace").splitlines()
        errors = [
            re.sub(r"\x1b\[[0-9;]*m|^\[[E!]\] ", "", line).strip() for line in lines if re.search(r"\[E\]|rror", line)
        ]
        doing = _STEPS.get(result.get("step", "import"), "finishing")
        cause = " ".join(dict.fromkeys([*errors[:3], *([] if errors or ending else [result["error"]])]))
        result["error"] = f"TensorRT {ending or 'failed'} while {doing}" + (f": {cause[:900]}" if cause else "")
    return result


@functools.cache
def find_installed(python: str | None) -> Installed:
    with tempfile.TemporaryDirectory(prefix="onnxfix-") as folder:
        found = _work(Path(folder), {}, python, _IMPORT_SECONDS)
    module, gpu_problem = found.get("module"), found.get("gpu_problem")
    if "version" not in found or "error" in found:
        return Installed(
            None,
            module or "",
            found.get("error") or (f"tensorrt needs a GPU to build: {gpu_problem}" if module else _NO_LIBRARY),
        )
    release = None if module == "tensorrt_rtx" else catalogue.version(".".join(found["version"].split(".")[:2]))
    name = "trt-rtx" if release is None else f"trt-{catalogue.show(release)}"
    return Installed(Target(name, release), f"{str(module).replace('_', '-')} {found['version']}", None, gpu_problem)


def not_built(reason: str, library: str = "") -> list[Level]:
    return [Level("build", "not run", reason, library), Level("engine", "not run", "no engine was built", library)]


def build_and_run(job: EngineJob, targets: Targets, options: EngineOptions) -> list[Level]:
    installed = find_installed(options.python)
    if installed.target is None:
        return not_built(installed.problem or _NO_LIBRARY, installed.library)
    builder, library = installed.target, installed.library
    lacking = sorted(
        {
            node.op_type
            for node in all_nodes(job.model.graph)
            if targets.has(node.op_type) and not builder.has(node.op_type)
        }
    )
    if lacking:
        return not_built(f"this builder lacks {', '.join(lacking)}, which the target has", library)
    if any(fact(value).shape is None for value in real_inputs(job.model.graph)):
        return not_built("an input has no declared shape; give it with --input-shape", library)
    is_target = any(target.tensorrt == builder.tensorrt for target in targets.members)
    caveat = (
        ""
        if is_target
        else f". This builder is not the target's release ({targets}), so it vouches for shapes and parsing only"
    )
    with tempfile.TemporaryDirectory(prefix="onnxfix-") as name:
        folder = Path(name)
        result = _work(
            folder, _describe(job, options, folder, not installed.gpu_problem), options.python, options.timeout
        )
        if "engine_bytes" not in result:
            return [Level("build", "failed", result.get("error", "no engine"), library), not_built("", library)[1]]
        if options.save_engine is not None:
            write_file(options.save_engine, (folder / "model.engine").read_bytes())
        how = " as nvinfer does" if job.as_nvinfer else ""
        reason = (
            f"built an engine of {result['engine_bytes'] / 1e6:.1f} MB{how} in {result['build_seconds']:.1f} s{caveat}"
        )
        built = Level(
            "build", "passed", reason, library, {key: result[key] for key in ("engine_bytes", "build_seconds")}
        )
        return [built, _engine_level(job, installed, result, folder)]


def _describe(job: EngineJob, options: EngineOptions, folder: Path, can_run: bool) -> dict[str, Any]:
    save(job.model, folder / "model.onnx")
    feeds = [feed for _, feed in job.feeds] if can_run else []
    for index, feed in enumerate(feeds):
        np.savez(folder / f"in{index}.npz", *feed.values())
    profile = {}
    for value in real_inputs(job.model.graph):
        seen = [feed[name_of(value)].shape for _, feed in job.feeds] or [concrete_shape(value)]
        low, high = np.min(seen, axis=0).tolist(), np.max(seen, axis=0).tolist()
        profile[name_of(value)] = ([1, *low[1:]], [job.largest_batch, *high[1:]]) if job.as_nvinfer else (low, high)
    return {
        "model": str(folder / "model.onnx"),
        "profile": profile,
        "free_batch": list(profile) if job.as_nvinfer else [],
        "feeds": [list(feed) for feed in feeds],
        "outputs": [value.name for value in job.model.graph.outputs],
        "fp16": job.fp16,
        "workspace_mib": options.workspace,
        "optimization_level": options.optimization_level,
        "tactic_sources": options.tactic_sources and [name for name in options.tactic_sources if name != "none"],
        "timing_cache": options.timing_cache and os.fspath(Path(options.timing_cache).resolve()),
    }


def _engine_level(job: EngineJob, installed: Installed, result: dict[str, Any], folder: Path) -> Level:
    library = installed.library
    if installed.gpu_problem or not job.feeds:
        return Level("engine", "not run", installed.gpu_problem or "there are no samples to run", library)
    if "error" in result:
        if result["step"] == "load" and library.startswith("tensorrt-rtx"):
            return Level("engine", "not run", f"TensorRT-RTX does not run on this GPU. {result['error']}", library)
        where = f"on {job.feeds[result['feed']][0]}: " if result["step"] == "run" else ""
        return Level("engine", "failed", where + result["error"], library)
    names = [name_of(value) for value in job.model.graph.outputs]
    selects = any(
        kind(node) in ("TopK", "ArgMax", "NonMaxSuppression") or "NMS" in node.op_type
        for node in all_nodes(job.model.graph)
    )
    figures: dict[str, Any] = {"latency_ms": result["latency_ms"], "batches": len(job.feeds)}
    counts: set[int] = set()
    try:
        reference = Runner(job.model, names)
        for index, (label, feed) in enumerate(job.feeds):
            with np.load(folder / f"out{index}.npz") as arrays:
                got = dict(zip(names, arrays.values()))
            try:
                compare_engine_outputs(got, reference(feed), job.fp16, selects)
            except Mismatch as mismatch:
                return Level("engine", "failed", f"on {label}: {mismatch}", library, figures)
            counts.update(int(count) for name in names if name.endswith("_count") for count in got[name].flat)
    except RunError as error:
        return Level("engine", "not run", f"onnxruntime gives nothing to compare with: {error}", library, figures)
    reason = f"{len(job.feeds)} batches equal onnxruntime's in {'FP16' if job.fp16 else 'FP32'}"
    reason += f", with counts of {', '.join(map(str, sorted(counts)))}" if counts else ""
    return Level(
        "engine", "passed", f"{reason}; {result['latency_ms']:.2f} ms a batch, copies included", library, figures
    )
