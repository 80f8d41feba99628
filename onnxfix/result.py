"""What `fix` returns."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass, field

import onnx
import onnx_ir as ir

from onnxfix.errors import OnnxFixError
from onnxfix.findings import Findings
from onnxfix.graph import save
from onnxfix.recipe import Recipe
from onnxfix.verification.outcome import Verification


@dataclass(frozen=True)
class Result:
    findings: Findings
    """What was wrong with the original."""
    remaining: Findings
    recipe: Recipe
    """The passes that ran. `apply` turns the original into the same bytes with it."""
    notes: tuple[str, ...]
    """How the interface changed, and which limits can cut results."""
    verification: Verification | None
    refusal: str | None
    """Why a pass gave up, if one did. The model is then the original."""
    changed: bool
    _model: ir.Model = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.problem is None

    @property
    def problem(self) -> str | None:
        """Why the result is not ok."""
        if self.refusal:
            return self.refusal
        if self.remaining.errors:
            return "faults remain: " + "; ".join(f"{item.code} {item.subject}" for item in self.remaining.errors)
        failures = self.verification.failures if self.verification is not None else []
        return "; ".join(f"verification failed at {level.name}: {level.reason}" for level in failures) or None

    @functools.cached_property
    def model(self) -> onnx.ModelProto:
        return save.to_proto(self._model)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model. One that is not ok is refused, unless `force` is set."""
        if not (self.ok or force):
            raise OnnxFixError(f"not saved, since {self.problem}. force=True saves it anyway")
        save.save(self._model, path)

    def __str__(self) -> str:
        parts = [self.findings, *self.notes, self.verification, self.problem or "ok"]
        return "\n".join(str(part) for part in parts if part is not None)
