"""The options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from onnxfix.errors import InputError

_VERIFYING, _ENGINE, _BATCHING = "Verification", "Engine", "Batch"

Model = Annotated[Path, Argument(metavar="MODEL", help="An ONNX file.", show_default=False)]
Output = Annotated[
    Path, Option("--output", "-o", metavar="OUT", help="Where the model is written.", show_default=False)
]
Target = Annotated[
    list[str] | None,
    Option("--target", "-t", metavar="T", help="A release from `onnxfix targets`. Repeat it to suit several."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
KeepFailed = Annotated[bool, Option("--keep-failed", help="Write OUT even if a fault remains or verification fails.")]
Precision = Annotated[str, Option(metavar="fp32|fp16", help="The precision that the engine will run in.")]
SetInput = Annotated[
    list[str] | None,
    Option("--set-input", metavar="NAME=480,640", help="Turn an input into a constant, given for one image."),
]

Batch = Annotated[
    int | None,
    Option(
        metavar="N",
        help="The batch size. For DeepStream the batch stays symbolic, and is verified up to N.",
        rich_help_panel=_BATCHING,
    ),
]
Shared = Annotated[
    list[str] | None,
    Option("--shared-input", metavar="NAME", help="An input that has no batch axis.", rich_help_panel=_BATCHING),
]
BatchAxis = Annotated[
    list[str] | None,
    Option("--batch-axis", metavar="NAME=1", help="An input whose batch is not axis 0.", rich_help_panel=_BATCHING),
]

Inputs = Annotated[
    list[Path] | None,
    Option(
        "--inputs",
        metavar="PATH",
        help="Images, .npy or .npz files, or a folder of them, to verify with.",
        rich_help_panel=_VERIFYING,
    ),
]
NoVerify = Annotated[bool, Option("--no-verify", help="Skip verification.", rich_help_panel=_VERIFYING)]
NoBuild = Annotated[bool, Option("--no-build", help="Verify without building an engine.", rich_help_panel=_VERIFYING)]

BuildTimeout = Annotated[
    float,
    Option(metavar="SECONDS", min=0.001, help="The time limit for building and running.", rich_help_panel=_ENGINE),
]
Workspace = Annotated[
    int | None, Option(metavar="MIB", min=1, help="The builder's workspace.", rich_help_panel=_ENGINE)
]
OptimizationLevel = Annotated[
    int | None, Option(metavar="0..5", min=0, max=5, help="Lower builds faster.", rich_help_panel=_ENGINE)
]
TacticSources = Annotated[
    list[str] | None,
    Option("--tactic-source", metavar="NAME", help="Such as cublas, or none. Repeatable.", rich_help_panel=_ENGINE),
]
TimingCache = Annotated[Path | None, Option(metavar="FILE", help="Read, and written back.", rich_help_panel=_ENGINE)]
SaveEngine = Annotated[Path | None, Option(metavar="FILE", help="Keep the engine.", rich_help_panel=_ENGINE)]
EnginePython = Annotated[
    str | None,
    Option(metavar="PYTHON", help="Another interpreter, which has TensorRT and Polygraphy.", rich_help_panel=_ENGINE),
]


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """NAME=VALUE items. A name may itself hold "=" or ":", as TensorFlow's do."""
    found = {}
    for item in given or ():
        name, equals, value = item.rpartition("=")
        if not (name and equals and value):
            raise InputError(f"{option} takes NAME=VALUE, not '{item}'")
        found[name.strip()] = value
    return found
