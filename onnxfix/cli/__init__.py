"""The onnxfix command."""
