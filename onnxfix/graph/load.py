"""Reads a model from a path, a ModelProto or a graphsurgeon graph, without changing what it was given."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from onnxfix.errors import InputError, first_line
from onnxfix.graph import foreign, surgeon
from onnxfix.graph.edit import all_nodes, describe

if TYPE_CHECKING:
    import onnx_graphsurgeon as gs

ModelSource: TypeAlias = "str | os.PathLike[str] | onnx.ModelProto | gs.Graph"


def load(source: ModelSource) -> ir.Model:
    """A private, sorted working copy. External weights stay on disk."""
    folder = Path()
    if isinstance(source, onnx.ModelProto):
        proto = onnx.ModelProto()
        proto.CopyFrom(source)
    elif isinstance(source, (str, os.PathLike)):
        proto, folder = _read(Path(source)), Path(source).parent
    elif surgeon.is_graph(source):
        proto = surgeon.to_proto(source)
    else:
        kind = type(source).__name__
        raise InputError(f"a model is a path, an onnx.ModelProto or an onnx_graphsurgeon.Graph, not {kind}")
    if not proto.graph.output:
        raise InputError("the model has no outputs")
    try:
        for graph in graph_protos(proto.graph):
            _make_dense(graph)
        model = ir.from_proto(proto)
        model.graph.sort()
    except (ValueError, ir.serde.SerdeError) as error:
        raise InputError(f"the model is not a valid ONNX graph: {first_line(error.__cause__ or error)}") from error
    ir.external_data.set_base_dir(model.graph, folder.resolve())
    _check_complete(model, folder.resolve())
    return model


def graph_protos(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graph_protos(attribute.g)


def _read(path: Path) -> onnx.ModelProto:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    try:
        proto: onnx.ModelProto = onnx.ModelProto.FromString(content)
    except DecodeError:
        proto = onnx.ModelProto()
    # The opset follows the graph in the file, so its absence also shows a cut between the two.
    if proto.HasField("graph") and proto.opset_import:
        return proto
    kind = foreign.recognise(path)
    if kind is None and content.startswith(b"\x08"):
        kind = "a truncated or damaged ONNX file. Copy or export it again"
    raise InputError(f"{path} is {kind or 'not an ONNX model'}")


def _make_dense(graph: onnx.GraphProto) -> None:
    """onnx-ir drops sparse initializers, and TensorRT reads none."""
    for sparse in graph.sparse_initializer:
        values, indices = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        if indices.ndim == 1:
            dense.flat[indices] = values
        else:
            dense[tuple(indices.T)] = values
        graph.initializer.append(numpy_helper.from_array(dense, sparse.values.name))
    del graph.sparse_initializer[:]


def _check_complete(model: ir.Model, folder: Path) -> None:
    def is_undefined(value: ir.Value) -> bool:
        return value.producer() is None and not value.is_graph_input() and not value.is_initializer()

    for node in all_nodes(model.graph):
        for value in node.inputs:
            if value is not None and is_undefined(value):
                raise InputError(f"{describe(node)} reads '{value.name}', which nothing in the model defines")
    for value in filter(is_undefined, model.graph.outputs):
        raise InputError(f"nothing in the model computes its output '{value.name}'")
    for tensor in external_tensors(model):
        path = (folder / tensor.location).resolve()
        if not path.is_relative_to(folder):
            raise InputError(f"the weights of '{tensor.name}' lie outside the model's folder: {tensor.location}")
        if not path.is_file() or path.stat().st_size < (tensor.offset or 0) + tensor.nbytes:
            raise InputError(f"the weights of '{tensor.name}' should be in {path}, which is missing or cut short")


def external_tensors(model: ir.Model) -> list[ir.ExternalTensor]:
    weights = (value.const_value for graph in model.graphs() for value in graph.initializers.values())
    return [tensor for tensor in weights if isinstance(tensor, ir.ExternalTensor)]
