version: 1
name: batch_tile
description: "`Unsupported operation _BatchTilePlugin_TRT`, in an ONNX graph: uses Expand"
passes:
  - replace_batch_tile
