"""Loading, saving and editing the working graph, which is an onnx-ir model."""
