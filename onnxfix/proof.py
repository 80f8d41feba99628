"""Runs the levels of verification, in order."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx
import onnx_ir as ir

from onnxfix.analysis.layout import Layout
from onnxfix.errors import RewriteError, first_line
from onnxfix.findings import Findings
from onnxfix.graph.edit import all_nodes
from onnxfix.graph.runtime import Array
from onnxfix.graph.save import on_disk
from onnxfix.passes.workspace import Workspace
from onnxfix.pipeline import Progress, find_faults
from onnxfix.targets import Targets
from onnxfix.verification import engine, numeric
from onnxfix.verification.compare import SAME_RUNTIME, Mismatch, Tolerance
from onnxfix.verification.engine_options import EngineOptions
from onnxfix.verification.outcome import Level, Verification
from onnxfix.verification.pairing import Pairing

_MOST_ENGINE_BATCHES = 12


@dataclass(frozen=True)
class Request:
    """What verification needs to know besides the two models."""

    has_target: bool
    """Without one, faults that no pass was asked to cure are no failure."""
    layout: Layout
    """The original's."""
    inputs: Sequence[tuple[str, Any]] = ()
    baked: Mapping[str, Array] = field(default_factory=dict)
    batch: int | None = None
    fp16: bool = False
    engine: EngineOptions = field(default_factory=EngineOptions)


def rules_level(remaining: Findings, targets: Targets) -> Level:
    if remaining.errors:
        return Level("rules", "failed", f"{targets} cannot take it: {_named(remaining)}", "onnxfix")
    unknown = [finding.subject for finding in remaining if finding.severity == "unknown"]
    doubt = f"; not confirmed either way: {', '.join(unknown)}" if unknown else ""
    return Level("rules", "passed", f"no known fault for {targets}{doubt}", "onnxfix")


def _named(findings: Findings) -> str:
    return "; ".join(f"{finding.code} {finding.subject}" for finding in findings.errors)


def prove(
    original: ir.Model, work: Workspace, remaining: Findings, request: Request, progress: Progress
) -> Verification:
    """`work` holds the finished model, and `remaining` its faults. The original is a private, inlined copy."""
    fixed = work.model.clone()
    rules = (
        rules_level(remaining, work.targets)
        if request.has_target
        else Level("rules", "not run", "no target was named", "onnxfix")
    )
    progress("comparing with the original in onnxruntime")
    try:
        _check_valid(original, fixed)
        pairing = Pairing(original, fixed, request.layout, request.baked, request.batch)
        groups = numeric.make_samples(pairing, request.inputs)
    except Mismatch as mismatch:
        return Verification(
            (rules, Level("onnxruntime", "failed", str(mismatch)), *engine.not_built("the comparison failed"))
        )
    except RewriteError as error:
        reason = f"no samples can be made: {error}"
        return Verification((rules, Level("onnxruntime", "not run", reason), *engine.not_built(reason)))
    tolerance = Tolerance(work.allowed_error, work.allowed_error) if work.allowed_error else SAME_RUNTIME
    compared = numeric.compare_in_onnxruntime(pairing, groups, tolerance)
    if not request.engine.build:
        return Verification((rules, compared, *engine.not_built("building was turned off")))
    if compared.status == "failed":
        return Verification((rules, compared, *engine.not_built("the comparison failed")))
    progress("building a TensorRT engine")
    every = (batch for group in groups for batch in numeric.batches(group[::-1], pairing.batch_sizes))
    feeds = [
        (
            ", ".join(dict.fromkeys(sample.label for sample in batch)),
            pairing.for_fixed([sample.feed for sample in batch], {}),
        )
        for batch in itertools.islice(every, _MOST_ENGINE_BATCHES)
    ]
    as_nvinfer = work.targets.deepstream and not work.batch_is_pinned
    job = engine.EngineJob(fixed, feeds, max(pairing.batch_sizes) * pairing.sample_size, as_nvinfer, request.fp16)
    levels = engine.build_and_run(job, work.targets, request.engine)
    return Verification((rules, compared, *_excused(levels, work, request)))


def _excused(levels: list[Level], work: Workspace, request: Request) -> list[Level]:
    """A stand-in builder that refuses what the target accepts says nothing about the model."""
    builder = engine.find_installed(request.engine.python).target
    if levels[0].status != "failed" or builder is None:
        return levels
    if request.has_target and any(target.tensorrt == builder.tensorrt for target in work.targets.members):
        return levels
    faults = find_faults(Workspace(work.model.clone(), Targets((builder.name,), (builder,)), work.layout))
    if not faults.errors:
        return levels
    whose = "the target accepts" if request.has_target else "these passes do not address"
    return engine.not_built(f"this builder refuses what {whose}: {_named(faults)}", levels[0].library)


def _check_valid(original: ir.Model, fixed: ir.Model) -> None:
    before, after = ([value.name for value in model.graph.outputs] for model in (original, fixed))
    if after[: len(before)] != before:
        raise Mismatch(f"the outputs are {after}, where the original's {before} should come first")
    if any(not node.domain and not onnx.defs.has(node.op_type) for node in all_nodes(fixed.graph)):
        return  # the checker refuses a plugin that an exporter put in the standard domain
    problem = _checker_problem(fixed)
    if problem and not _checker_problem(original):
        raise Mismatch(f"the fixed model is not valid ONNX: {problem}")


def _checker_problem(model: ir.Model) -> str | None:
    with on_disk(model) as path:
        try:
            onnx.checker.check_model(path)
        except onnx.checker.ValidationError as error:
            return first_line(error)
    return None
