- code: element-type
  pattern: Unsupported ONNX data type|does not support UINT8 types for intermediate tensors|Found unsupported datatype
  examples:
    - "Unsupported ONNX data type: UINT8 (2)"
    - TensorRT does not support UINT8 types for intermediate tensors
    - Found unsupported datatype (11)
  what: the parser refused an element type
  why: TensorRT computes in neither uint8 nor double, and takes uint8 only at the graph's edge, from 8.5
