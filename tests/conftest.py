import json
import sys
import types

import pytest
from support import ROOT


@pytest.fixture
def trtexec(tmp_path, monkeypatch):
    """The stand-in program, a way to make it misbehave, and the flags of its last build."""
    program = tmp_path / "trtexec"
    program.write_text(f"#!/bin/sh\nexec '{sys.executable}' '{ROOT}/tests/fake_trtexec.py' \"$@\"\n")
    program.chmod(0o755)
    monkeypatch.setenv("FAKE_RECORD", str(tmp_path / "flags.json"))
    return types.SimpleNamespace(
        path=program,
        misbehave=lambda fault: monkeypatch.setenv("FAKE_FAULT", fault),
        flags=lambda: json.loads((tmp_path / "flags.json").read_text()),
    )
