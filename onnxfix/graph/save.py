"""Serialises the working graph. Files appear whole or not at all."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx_ir as ir

from onnxfix.errors import InputError
from onnxfix.graph.load import external_tensors, graph_protos

_INLINE_LIMIT = 2**31 - 2**27  # protobuf's 2 GiB, less room for the nodes


def to_proto(model: ir.Model) -> onnx.ModelProto:
    """A self-contained ModelProto: external weights are read in."""
    proto = _serialise(model)
    on_disk = {tensor.name: tensor for tensor in external_tensors(model)}
    for graph in graph_protos(proto.graph):
        for tensor in graph.initializer:
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                tensor.raw_data = on_disk[tensor.name].tobytes()
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")
    return proto


def save(model: ir.Model, path: str | os.PathLike[str]) -> None:
    """Write the model; its weights go to a file beside it if they came from one, or do not fit."""
    path = Path(path)
    with _staging(path) as folder:
        if external_tensors(model) or _weight_bytes(model) > _INLINE_LIMIT:
            proto = _move_weights_out(model, folder, path)
        else:
            proto = _serialise(model)
        (folder / path.name).write_bytes(proto.SerializeToString(deterministic=True))


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    with _staging(Path(path)) as folder:
        (folder / Path(path).name).write_bytes(content)


def check_writable(path: Path) -> None:
    """Fail before the long work rather than after it."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


@contextlib.contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """A folder in which to write `path`; it is moved into place once complete."""
    check_writable(path)
    try:
        with tempfile.TemporaryDirectory(prefix=".onnxfix-", dir=path.parent) as folder:
            yield Path(folder)
            (Path(folder) / path.name).replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _move_weights_out(model: ir.Model, folder: Path, path: Path) -> onnx.ModelProto:
    # Named by content, so that an earlier model at this path stays whole until the last rename.
    staged = f"{path.name}.data"
    copy = ir.external_data.unload_from_model(model.clone(), folder, staged, size_threshold_bytes=1024)
    digest = hashlib.sha256()
    with (folder / staged).open("rb") as file:
        while block := file.read(2**24):
            digest.update(block)
    name = f"{path.name}.{digest.hexdigest()[:12]}.data"
    (folder / staged).replace(path.parent / name)
    proto = _serialise(copy)
    for graph in graph_protos(proto.graph):
        for entry in (entry for tensor in graph.initializer for entry in tensor.external_data):
            if entry.key == "location":
                entry.value = name
    return proto


def _weight_bytes(model: ir.Model) -> int:
    weights = (value.const_value for graph in model.graphs() for value in graph.initializers.values())
    return sum(tensor.nbytes for tensor in weights if tensor is not None)


def _serialise(model: ir.Model) -> onnx.ModelProto:
    proto: onnx.ModelProto = ir.to_proto(model)
    for graph in graph_protos(proto.graph):
        weights = {tensor.name for tensor in graph.initializer}
        described = [
            value for value in graph.value_info if value.name not in weights or value.doc_string or value.metadata_props
        ]
        del graph.value_info[:]
        graph.value_info.extend(described)
        for tensor in graph.initializer:
            # onnx-ir writes an initializer's metadata twice.
            entries = {entry.key: entry.value for entry in tensor.metadata_props}
            del tensor.metadata_props[:]
            for key, value in entries.items():
                tensor.metadata_props.add(key=key, value=value)
    return proto


@contextlib.contextmanager
def on_disk(model: ir.Model) -> Iterator[Path]:
    """The model as a temporary file, for tools that read one."""
    with tempfile.TemporaryDirectory(prefix="onnxfix-") as folder:
        save(model, Path(folder) / "model.onnx")
        yield Path(folder) / "model.onnx"
