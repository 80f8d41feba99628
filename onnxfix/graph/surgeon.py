"""The bridge to onnx-graphsurgeon, which loses some of a model on the way there and back."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import onnx

if TYPE_CHECKING:
    import onnx_graphsurgeon as gs


def is_graph(source: object) -> bool:
    # Whoever holds such a graph has imported the package, so others need not pay for it.
    package = sys.modules.get("onnx_graphsurgeon")
    return package is not None and isinstance(source, package.Graph)


def to_graph(proto: onnx.ModelProto) -> gs.Graph:
    import onnx_graphsurgeon

    return onnx_graphsurgeon.import_onnx(proto)


def to_proto(graph: gs.Graph) -> onnx.ModelProto:
    import onnx_graphsurgeon

    proto: onnx.ModelProto = onnx_graphsurgeon.export_onnx(graph, do_type_check=False)
    if getattr(graph, "ir_version", None) is None:
        # A hand-built graph would get the newest IR version, which onnxruntime may not read yet.
        proto.ir_version = max(4, onnx.helper.find_min_ir_version_for(proto.opset_import, ignore_unknown=True))
    return proto


def restore_metadata(original: onnx.ModelProto, rebuilt: onnx.ModelProto) -> None:
    """Copy back the descriptions that another tool dropped, matching nodes and values by name."""
    for field in ("domain", "model_version", "producer_name", "producer_version"):
        if original.HasField(field):
            setattr(rebuilt, field, getattr(original, field))
    pairs: list[tuple[Any, Any]] = [(original, rebuilt), (original.graph, rebuilt.graph)]
    for field in ("node", "input", "output"):
        named = {item.name: item for item in getattr(original.graph, field) if item.name}
        pairs += [(named[item.name], item) for item in getattr(rebuilt.graph, field) if item.name in named]
    for before, after in pairs:
        if before.doc_string and not after.doc_string:
            after.doc_string = before.doc_string
        present = {entry.key for entry in after.metadata_props}
        after.metadata_props.extend(entry for entry in before.metadata_props if entry.key not in present)
