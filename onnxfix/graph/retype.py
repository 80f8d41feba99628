"""Swaps one float type for another throughout a model."""

from __future__ import annotations

import numpy as np
import onnx_ir as ir


def retype(model: ir.Model, old: ir.DataType, new: ir.DataType) -> None:
    def converted(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        array = np.asarray(tensor.numpy())
        # The lowest double stands for "below everything", and must stay finite.
        limited = (
            np.where(np.isfinite(array), array.clip(new.min, new.max), array) if new.itemsize < old.itemsize else array
        )
        return ir.tensor(limited.astype(new.numpy()), name=tensor.name)

    for graph in model.graphs():
        for value in (
            *graph.inputs,
            *graph.initializers.values(),
            *(value for node in graph for value in node.outputs),
        ):
            if value.const_value is not None and value.const_value.dtype == old:
                value.const_value = converted(value.const_value)
            if isinstance(value.type, ir.TensorType) and value.dtype == old:
                value.type = ir.TensorType(new)
        for node in graph:
            for name, item in list(node.attributes.items()):
                if item.type == ir.AttributeType.TENSOR and item.value.dtype == old:
                    node.attributes[name] = ir.AttrTensor(name, converted(item.value))
                elif name in ("to", "dtype", "output_datatype", "stash_type") and item.value == old:
                    node.attributes[name] = ir.AttrInt64(name, new)
