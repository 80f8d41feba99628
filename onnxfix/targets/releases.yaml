# TensorRT releases, each with the highest opset that it documents. null: not confirmed.
tensorrt:
  "5.0": 9
  "5.1": 9
  "6.0": 9
  "7.0": 11
  "7.1": 11
  "7.2": 11
  "8.0": 13
  "8.2": 13
  "8.4": 17
  "8.5": 17
  "8.6": 17
  "9.0": 19
  "9.1": 19
  "9.2": 19
  "9.3": 19
  "10.0": 20
  "10.1": 20
  "10.2": null
  "10.3": null
  "10.4": null
  "10.5": null
  "10.6": null
  "10.7": null
  "10.8": null
  "10.9": null
  "10.10": null
  "10.11": null
  "10.12": null
  "10.13": null
  "10.14": 24
  "10.15": 24
  "10.16": 24
  "11.0": 24
  "11.1": 24

# The TensorRT that each DeepStream release comes with. A trailing "?" marks a pairing that is not confirmed.
deepstream:
  "5.0": {dgpu: "7.0", jetson: "7.1"}
  "5.1": {dgpu: "7.2", jetson: "7.1"}
  "6.0": {dgpu: "8.0", jetson: "8.0"}
  "6.0.1": {dgpu: "8.0", jetson: "8.2"}
  "6.1": {dgpu: "8.2", jetson: "8.4?"}
  "6.1.1": {dgpu: "8.4", jetson: "8.4"}
  "6.2": {dgpu: "8.5", jetson: "8.5"}
  "6.3": {dgpu: "8.5", jetson: "8.5?"}
  "6.4": {dgpu: "8.6", jetson: "8.6?"}
  "7.0": {dgpu: "8.6", jetson: "8.6?"}
  "7.1": {dgpu: "10.3", jetson: "10.3"}
  "8.0": {dgpu: "10.9", jetson: "10.13?"}
  "9.0": {dgpu: "10.14", jetson: "10.13"}
  "9.1": {dgpu: "10.16", jetson: "10.16"}

# Plugins in NVIDIA's binaries: the first release known to ship one, and the first that does not.
# BatchTilePlugin_TRT is left out: stock 7.0 lacks it, and 8.6 registers it but aborts on it in an ONNX graph.
plugins:
  BatchedNMS_TRT: {first: "7.0", gone: "11.0"}
  BatchedNMSDynamic_TRT: {first: "7.2", gone: "11.0"}
  EfficientNMS_TRT: {first: "8.0", gone: null}
  EfficientNMS_ONNX_TRT: {first: "8.0", gone: "11.0"}
