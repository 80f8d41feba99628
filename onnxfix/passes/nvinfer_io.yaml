- code: nvinfer-input
  pattern: input format specified but network input channels is not|default input_layer is not a image
  examples:
    - RGB/BGR input format specified but network input channels is not 3
    - default input_layer is not a image[CHW]
  what: nvinfer cannot feed the model's input
  why: it expects a picture with its channels first
  options: --target deepstream-7.1
- code: nvinfer-input
  fix: set_input
  pattern: More than one input layers but custom initialization function not implemented
  examples: [More than one input layers but custom initialization function not implemented]
  what: the model has a second input, which nvinfer does not feed
  why: sizes and scales are often inputs of an export, and can be baked in
  options: --target deepstream-7.1 --set-input NAME=VALUE
  advice: Check whether the model wants (height, width) or (width, height)
- code: nvinfer-output
  pattern: Unknown data type for bound layer|numElements > 0
  examples: [Unknown data type for bound layer, "Assertion `numElements > 0' failed"]
  what: nvinfer cannot read an input or an output
  why: older releases know neither int64 nor bool, and every tensor needs an axis besides the batch
  options: --target deepstream-7.1
