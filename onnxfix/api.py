"""The public functions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import onnx

from onnxfix import proof, targets
from onnxfix.analysis.layout import read_layout
from onnxfix.errors import InputError, OnnxFixError, RewriteError, VerificationError, first_line, unknown_name
from onnxfix.findings import Findings
from onnxfix.graph import surgeon
from onnxfix.graph.edit import name_of, real_inputs
from onnxfix.graph.load import ModelSource, load
from onnxfix.passes.bounding.bounder import NmsForm
from onnxfix.passes.inputs import baked_value
from onnxfix.passes.options import Positive, coerce
from onnxfix.passes.workspace import Workspace
from onnxfix.pipeline import Pipeline, Progress, find_faults
from onnxfix.recipe import Passes, Recipe, make_recipe, make_step
from onnxfix.result import Result
from onnxfix.verification.engine_options import EngineOptions
from onnxfix.verification.outcome import Verification
from onnxfix.verification.user_inputs import Inputs, read_inputs

if TYPE_CHECKING:
    import onnx_graphsurgeon as gs

TargetNames = str | Iterable[str] | None
Precision = Literal["fp32", "fp16"]


def _quiet(_: str) -> None:
    pass


@contextlib.contextmanager
def _own_errors() -> Iterator[None]:
    """A malformed graph can trip any library underneath; callers are promised one kind of error."""
    try:
        yield
    except OnnxFixError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise RewriteError(
            f"cannot process this model ({cause}). If onnxruntime runs it, this is a bug in onnxfix"
        ) from error


def check(model: ModelSource, target: TargetNames = None) -> Findings:
    """List what the targets would refuse or get wrong, most blocking first. Changes nothing."""
    chosen = targets.resolve(target)
    with _own_errors():
        return find_faults(Workspace(load(model), chosen))


def fix(
    model: ModelSource,
    target: TargetNames = None,
    *,
    batch: int | None = None,
    max_detections: int | None = None,
    nms: NmsForm | None = None,
    nms_candidates: int | None = None,
    nms_rounds: int | None = None,
    precision: Precision = "fp32",
    input_shape: Mapping[str, Sequence[int] | str] | None = None,
    set_input: Mapping[str, Any] | None = None,
    shared: Sequence[str] = (),
    batch_axes: Mapping[str, int] | None = None,
    per_image: bool = False,
    also: Passes = (),
    inputs: Inputs | None = None,
    verify: bool = True,
    engine: EngineOptions | None = None,
    progress: Progress = _quiet,
) -> Result:
    """Choose and run the passes that the targets call for, and verify the result.

    A model that cannot be repaired is no exception: see `Result.ok`. The arguments are those of `onnxfix fix`.
    """
    chosen, batch = targets.resolve(target), coerce(batch, Positive | None, "batch")
    fp16 = coerce(precision, Precision, "precision") == "fp16"
    first = [
        make_step({name: given})
        for name, options in (
            ("batch_layout", {"shared": shared, "batch_axes": batch_axes, "per_image": per_image}),
            ("input_shape", {"shapes": input_shape}),
            ("set_input", {"values": set_input}),
        )
        if (given := {key: value for key, value in options.items() if value})
    ]
    limits = {"max_detections": max_detections, "nms": nms, "nms_candidates": nms_candidates, "nms_rounds": nms_rounds}
    freezing = make_step({"freeze_outputs": {key: value for key, value in limits.items() if value is not None}})
    extra, samples = make_recipe(also).passes, read_inputs(inputs)
    with _own_errors():
        job = _Job(model, chosen, progress)
        job.work.fp16 = fp16
        progress("looking for faults")
        findings = find_faults(job.work)
        try:
            job.pipeline.repair(first, extra, batch, {freezing.name: freezing.options})
        except RewriteError as error:
            return Result(findings, findings, Recipe((), chosen.names), (), None, str(error), False, job.source)
        request = job.request(True, samples, engine, batch, fp16) if verify else None
        return job.result(findings, Recipe(tuple(job.pipeline.steps), chosen.names or (targets.DEFAULT,)), request)


def apply(
    model: ModelSource,
    passes: Passes,
    *,
    target: TargetNames = None,
    inputs: Inputs | None = None,
    verify: bool = True,
    engine: EngineOptions | None = None,
    allow_code: bool = False,
    **options: Any,
) -> onnx.ModelProto | gs.Graph:
    """Run a pass, a list of passes or a recipe. Raises `VerificationError` if the result fails verification.

    Further keyword arguments are options of the pass, or of every pass in the list that takes them. A graphsurgeon
    graph comes back as one, and anything else as a ModelProto.
    """
    result = run_recipe(model, make_recipe(passes, options), target, inputs, verify, engine, allow_code)
    if result.verification is not None and not result.verification.ok:
        raise VerificationError(result.verification)
    return surgeon.to_graph(result.model) if surgeon.is_graph(model) else result.model


def run_recipe(
    model: ModelSource,
    recipe: Recipe,
    target: TargetNames = None,
    inputs: Inputs | None = None,
    verify: bool = True,
    engine: EngineOptions | None = None,
    allow_code: bool = False,
    progress: Progress = _quiet,
) -> Result:
    """`apply`, with the whole result."""
    chosen, samples = targets.resolve(target or recipe.targets), read_inputs(inputs)
    with _own_errors():
        job = _Job(model, chosen, progress)
        job.pipeline.replay(recipe, allow_code)
        has_target = bool(target or recipe.targets)
        request = job.request(has_target, samples, engine, None, False) if verify else None
        return job.result(Findings(), recipe, request, has_target and verify)


def verify(
    original: ModelSource,
    fixed: ModelSource,
    target: TargetNames = None,
    *,
    batch: int | None = None,
    precision: Precision = "fp32",
    set_input: Mapping[str, Any] | None = None,
    shared: Sequence[str] = (),
    batch_axes: Mapping[str, int] | None = None,
    inputs: Inputs | None = None,
    engine: EngineOptions | None = None,
    progress: Progress = _quiet,
) -> Verification:
    """Compare two models, and build the second. Its target's rules are checked only if a target is named."""
    chosen, samples = targets.resolve(target), read_inputs(inputs)
    batch, fp16 = coerce(batch, Positive | None, "batch"), coerce(precision, Precision, "precision") == "fp16"
    with _own_errors():
        before, after = Workspace(load(original), chosen), load(fixed)
        layout = read_layout(before.model, coerce(shared, Sequence[str], "shared"), batch_axes)
        given = {name_of(value): value for value in real_inputs(before.graph)}
        baked = {}
        for name, numbers in (
            make_step({"set_input": {"values": set_input}}).options["values"].items() if set_input else ()
        ):
            if name not in given:
                raise InputError(unknown_name("input", name, given))
            baked[name] = baked_value(given[name], numbers, layout.axes.get(name))
        names = [name_of(value) for value in real_inputs(after.graph)]
        unbatched = [name for name in names if name in given and name not in layout.axes]
        work = Workspace(
            after,
            chosen,
            read_layout(after, unbatched, {name: axis for name, axis in layout.axes.items() if name in names and axis}),
        )
        request = proof.Request(bool(target), layout, samples, baked, batch, fp16, engine or EngineOptions())
        return proof.prove(before.model, work, find_faults(work) if target else Findings(), request, progress)


class _Job:
    """One model on its way through passes and verification."""

    def __init__(self, model: ModelSource, chosen: targets.Targets, progress: Progress) -> None:
        progress("reading the model")
        self.source = load(model)
        self.work = Workspace(self.source.clone(), chosen)
        self.pipeline = Pipeline(self.work, progress)

    def request(
        self,
        has_target: bool,
        samples: list[tuple[str, Any]],
        engine: EngineOptions | None,
        batch: int | None,
        fp16: bool,
    ) -> proof.Request:
        layout = read_layout(self.source, *self.work.layout_options)
        return proof.Request(
            has_target, layout, samples, self.work.baked_inputs, batch, fp16, engine or EngineOptions()
        )

    def result(
        self, findings: Findings, recipe: Recipe, request: proof.Request | None, has_target: bool = True
    ) -> Result:
        work = self.work
        model = work.finished() if work.changed else self.source
        remaining = (
            Findings()
            if not has_target
            else findings
            if findings and not work.changed and not work.batch_is_pinned
            else find_faults(work)
        )
        result = Result(findings, remaining, recipe, tuple(work.notes), None, None, work.changed, model)
        if request is None:
            return result
        if remaining.errors:
            request = replace(request, engine=replace(request.engine, build=False))
        original = Workspace(self.source.clone(), work.targets).model
        return replace(result, verification=proof.prove(original, work, remaining, request, self.pipeline.progress))
