version: 1
name: tensorrt_5
description: "TensorRT 5.0 refuses a model without naming the layer: replaces constant Slice and Gather"
target: trt-5.0
passes:
  - lower_operators
