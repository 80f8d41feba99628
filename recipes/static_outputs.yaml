version: 1
name: static_outputs
description: "nvinfer aborts on `!hasWildcard(fullInferDims)`: pads each data-dependent output and adds its count"
target: deepstream-7.1
passes:
  - guard_empty
  - freeze_outputs
  - lower_operators
  - dynamic_batch
  - nvinfer_io
