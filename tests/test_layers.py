"""Imports point one way."""

import ast

from support import ROOT

LAYERS = [
    {"errors", "findings", "text"},
    {"graph"},
    {"analysis", "targets"},
    {"passes", "verification", "deepstream"},
    {"recipe", "pipeline", "proof", "result", "job", "api", "diagnosis"},
    {"report", "cli", "__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported_parts(path):
    for statement in ast.parse(path.read_text()).body:
        if isinstance(statement, ast.ImportFrom) and statement.module.startswith("onnxfix"):
            for alias in statement.names:
                yield f"{statement.module}.{alias.name}".split(".")[1]


def test_no_module_imports_from_a_later_layer():
    package = ROOT / "onnxfix"
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for part in imported_parts(path):
            assert LEVEL[part] <= LEVEL[own], f"{path} imports {part}"
            assert {own, part} != {"passes", "verification"}, "verification must not share code with what it checks"
