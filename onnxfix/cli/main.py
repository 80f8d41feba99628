"""The commands. Each imports what it needs only when it runs."""

from __future__ import annotations

import contextlib
import json
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from typer import Argument, Option

import onnxfix
from onnxfix.cli import options as o
from onnxfix.errors import InputError, OnnxFixError
from onnxfix.report import documents, terminal
from onnxfix.verification.engine_options import EngineOptions

if TYPE_CHECKING:
    from onnxfix.result import Result

_DETECTIONS = "Detections"
_EXIT_STATUS = (
    "Exit status: 0 all is well; 1 a fault was found or remains, or verification failed; "
    "2 wrong usage or unreadable input."
)

app = typer.Typer(
    help="Repairs ONNX models for TensorRT and DeepStream, and proves the result.",
    epilog=_EXIT_STATUS,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"onnxfix {onnxfix.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda _: None
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    with Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        console=console,
        transient=True,
    ) as bar:
        task = bar.add_task("starting")
        yield lambda text: bar.update(task, description=text)


def _finish(ok: bool, as_json: bool, document: Callable[[], Any], show: Callable[[Console], None]) -> None:
    if as_json:
        print(json.dumps(document(), indent=2, default=str))
    else:
        show(Console())
    raise typer.Exit(0 if ok else 1)


def _check_destinations(sources: list[Path], model: Path | None, *others: Path | None) -> None:
    from onnxfix.graph.save import check_writable

    taken = {path.resolve() for path in (*sources, model) if path}
    for path in filter(None, (model, *others)):
        check_writable(path)
        if path is not model and path.resolve() in taken:
            raise InputError(f"{path} is named for two purposes, and would be overwritten")
        taken.add(path.resolve())


def _deliver(result: Result, output: Path, keep_failed: bool, as_json: bool, with_findings: bool) -> None:
    written = result.ok or (keep_failed and not result.refusal)
    if written:
        result.save(output, force=True)

    def show(console: Console) -> None:
        terminal.show_result(console, result, with_findings)
        unchanged = "" if result.changed else ", unchanged"
        terminal.line(console, f"wrote {output}{unchanged}" if written else f"{output} was not written")

    _finish(
        result.ok, as_json, lambda: documents.of_result(result) | {"output": str(output) if written else None}, show
    )


@app.command(epilog="Example: onnxfix check pose.onnx --target deepstream-7.1")
def check(model: o.Model, target: o.Target = None, as_json: o.Json = False) -> None:
    """List what the targets would refuse or get wrong. Changes nothing."""
    findings = onnxfix.check(model, target)
    _finish(
        findings.ok,
        as_json,
        lambda: {"ok": findings.ok, "findings": documents.of_findings(findings)},
        lambda console: terminal.show_findings(console, findings),
    )


@app.command(epilog="Example: onnxfix fix pose.onnx -o fixed.onnx --target deepstream-7.1 --batch 4 --inputs frames/")
def fix(
    model: o.Model,
    output: o.Output,
    target: o.Target = None,
    precision: o.Precision = "fp32",
    input_shape: Annotated[
        list[str] | None,
        Option("--input-shape", metavar="NAME=1x3x640x640", help="Fix an input's sizes, for one image."),
    ] = None,
    set_input: o.SetInput = None,
    also: Annotated[
        list[str] | None, Option("--also", metavar="PASS", help="Run a pass that the target does not call for.")
    ] = None,
    save_recipe: Annotated[
        Path | None, Option(metavar="R.yaml", help="Write the passes that ran, for `onnxfix apply`.")
    ] = None,
    keep_failed: o.KeepFailed = False,
    as_json: o.Json = False,
    batch: o.Batch = None,
    shared: o.Shared = None,
    batch_axis: o.BatchAxis = None,
    per_image: Annotated[
        bool,
        Option("--per-image", help="Take apart a model that combines the images of a batch.", rich_help_panel="Batch"),
    ] = False,
    max_detections: Annotated[
        int | None, Option(metavar="N", help="Keep at most the N best.", rich_help_panel=_DETECTIONS)
    ] = None,
    nms: Annotated[
        str | None,
        Option(metavar="fast|exact|native|plugin", help="The form that NMS takes.", rich_help_panel=_DETECTIONS),
    ] = None,
    nms_candidates: Annotated[
        int | None, Option(metavar="N", help="How many boxes the fast NMS looks at.", rich_help_panel=_DETECTIONS)
    ] = None,
    nms_rounds: Annotated[
        int | None, Option(metavar="N", help="How long a chain of overlaps it follows.", rich_help_panel=_DETECTIONS)
    ] = None,
    inputs: o.Inputs = None,
    no_verify: o.NoVerify = False,
    no_build: o.NoBuild = False,
    build_timeout: o.BuildTimeout = EngineOptions.timeout,
    workspace: o.Workspace = None,
    optimization_level: o.OptimizationLevel = None,
    tactic_sources: o.TacticSources = None,
    timing_cache: o.TimingCache = None,
    save_engine: o.SaveEngine = None,
    engine_python: o.EnginePython = None,
) -> None:
    """Find the faults, run the passes that cure them, verify, and write the model."""
    _check_destinations([model], output, save_recipe, save_engine, timing_cache)
    arguments: dict[str, Any] = {"precision": precision, "nms": nms, "batch_axes": o.pairs("--batch-axis", batch_axis)}
    with _progress() as progress:
        result = onnxfix.fix(
            model,
            target,
            batch=batch,
            max_detections=max_detections,
            nms_candidates=nms_candidates,
            nms_rounds=nms_rounds,
            input_shape=o.pairs("--input-shape", input_shape),
            set_input=o.pairs("--set-input", set_input),
            shared=shared or (),
            per_image=per_image,
            also=also or (),
            inputs=inputs,
            verify=not no_verify,
            engine=EngineOptions(
                not no_build,
                build_timeout,
                workspace,
                optimization_level,
                tactic_sources,
                timing_cache,
                save_engine,
                engine_python,
            ),
            progress=progress,
            **arguments,
        )
    if save_recipe is not None and (result.ok or keep_failed):
        result.recipe.save(save_recipe)
    _deliver(result, output, keep_failed, as_json, with_findings=True)


@app.command(epilog="Example: onnxfix apply static_batch model.onnx -o fixed.onnx --option batch=4")
def apply(
    recipe: Annotated[
        str, Argument(metavar="RECIPE", help="A YAML file, a bundled recipe's name, or a pass.", show_default=False)
    ],
    model: o.Model,
    output: o.Output,
    target: o.Target = None,
    option: Annotated[
        list[str] | None, Option("--option", metavar="NAME=VALUE", help="An option for every pass that takes it.")
    ] = None,
    allow_code: Annotated[bool, Option("--allow-code", help="Run the Python functions that the recipe names.")] = False,
    keep_failed: o.KeepFailed = False,
    as_json: o.Json = False,
    inputs: o.Inputs = None,
    no_verify: o.NoVerify = False,
    no_build: o.NoBuild = False,
    build_timeout: o.BuildTimeout = EngineOptions.timeout,
    workspace: o.Workspace = None,
    optimization_level: o.OptimizationLevel = None,
    tactic_sources: o.TacticSources = None,
    timing_cache: o.TimingCache = None,
    save_engine: o.SaveEngine = None,
    engine_python: o.EnginePython = None,
) -> None:
    """Run a recipe or one pass, verify, and write the model."""
    from onnxfix.api import run_recipe
    from onnxfix.recipe import make_recipe

    _check_destinations([model], output, save_engine, timing_cache)
    chosen = make_recipe(recipe, o.pairs("--option", option))
    engine = EngineOptions(
        not no_build,
        build_timeout,
        workspace,
        optimization_level,
        tactic_sources,
        timing_cache,
        save_engine,
        engine_python,
    )
    with _progress() as progress:
        result = run_recipe(model, chosen, target, inputs, not no_verify, engine, allow_code, progress)
    _deliver(result, output, keep_failed, as_json, with_findings=False)


@app.command(epilog="Example: onnxfix verify pose.onnx fixed.onnx --inputs frames/")
def verify(
    original: Annotated[Path, Argument(metavar="ORIGINAL", show_default=False)],
    fixed: Annotated[Path, Argument(metavar="FIXED", show_default=False)],
    target: o.Target = None,
    precision: o.Precision = "fp32",
    set_input: o.SetInput = None,
    as_json: o.Json = False,
    batch: o.Batch = None,
    shared: o.Shared = None,
    batch_axis: o.BatchAxis = None,
    inputs: o.Inputs = None,
    no_build: o.NoBuild = False,
    build_timeout: o.BuildTimeout = EngineOptions.timeout,
    workspace: o.Workspace = None,
    optimization_level: o.OptimizationLevel = None,
    tactic_sources: o.TacticSources = None,
    timing_cache: o.TimingCache = None,
    save_engine: o.SaveEngine = None,
    engine_python: o.EnginePython = None,
) -> None:
    """Compare a fixed model with its original, and build its engine."""
    _check_destinations([original, fixed], None, save_engine, timing_cache)
    engine = EngineOptions(
        not no_build,
        build_timeout,
        workspace,
        optimization_level,
        tactic_sources,
        timing_cache,
        save_engine,
        engine_python,
    )
    arguments: dict[str, Any] = {
        "precision": precision,
        "batch_axes": o.pairs("--batch-axis", batch_axis),
        "set_input": o.pairs("--set-input", set_input),
    }
    with _progress() as progress:
        outcome = onnxfix.verify(
            original,
            fixed,
            target,
            batch=batch,
            shared=shared or (),
            inputs=inputs,
            engine=engine,
            progress=progress,
            **arguments,
        )
    _finish(
        outcome.ok,
        as_json,
        lambda: documents.of_verification(outcome),
        lambda console: terminal.show_verification(console, outcome),
    )


@app.command(epilog="Example: onnxfix passes freeze_outputs")
def passes(
    name: Annotated[str | None, Argument(metavar="[PASS]", help="Print this pass's manual.")] = None,
    as_json: o.Json = False,
) -> None:
    """List the passes and the bundled recipes."""
    from onnxfix.passes import registry
    from onnxfix.recipe import bundled, make_recipe

    listed = [registry.named(name)] if name else list(registry.all_passes().values())
    recipes = {} if name else {key: make_recipe(path).description for key, path in bundled().items()}

    def show(console: Console) -> None:
        for item in listed:
            terminal.line(console, (f"{item.name:<20}", "bold"), f"\n{item.manual}" if name else item.summary)
        if recipes:
            terminal.line(console, "\nBundled recipes:")
        for key, description in recipes.items():
            terminal.line(console, (f"{key:<20}", "bold"), description)

    described = [
        {"name": item.name, "summary": item.summary, "manual": item.manual, "options": item.defaults} for item in listed
    ]
    _finish(True, as_json, lambda: {"passes": described, "recipes": recipes}, show)


@app.command()
def targets(as_json: o.Json = False) -> None:
    """List the TensorRT and DeepStream releases that can be named."""
    from onnxfix.targets import all_targets, catalogue

    listed = [
        {
            "name": item.name,
            "tensorrt": catalogue.show(item.tensorrt) if item.tensorrt else "RTX",
            "top_opset": item.top_opset,
            "confirmed": item.confirmed,
        }
        for item in all_targets().values()
    ]

    def show(console: Console) -> None:
        for item in listed:
            opset = f", opset {item['top_opset']}" if item["top_opset"] else ""
            terminal.line(
                console,
                (f"{item['name']!s:<26}", "bold"),
                f"TensorRT {item['tensorrt']}{'' if item['confirmed'] else ' (not confirmed)'}{opset}",
            )
        terminal.line(
            console, "\nThe default suits TensorRT 8.6 to 11.1 and TensorRT-RTX. Pair two as deepstream-7.1+trt-10.5."
        )

    _finish(True, as_json, lambda: {"targets": listed}, show)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # As an exception, a termination unwinds like Ctrl-C: children are stopped and temporary files removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(arguments, prog_name="onnxfix")
    except OnnxFixError as error:
        if "--json" in arguments:
            print(json.dumps({"ok": False, "error": str(error)}))
        terminal.line(Console(stderr=True), ("error: ", "bold red"), str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
