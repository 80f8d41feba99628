- code: unsupported-operator
  pattern: |
    No importer registered for op: (?P<op>\w+)|(?<!getPluginCreator\. Error: )(?:could not|Cannot) find plugin:? (?P<op2>\w+)|
    \(check(?P<op3>Col2Im|Sequence\w+|\w+Sequence|DynamicQuantizeLinear|\w+Integer|QLinear\w+|AffineGrid|Bit\w+|DFT|Det|MaxUnpool|Compress|Unique)\)|
    \bcheck(?P<op4>Col2Im|DynamicQuantizeLinear)\b|(?P<op5>\w+)(?:\(-?\d+\))? is not a registered function/op
  examples:
    - "No importer registered for op: LayerNormalization. Attempting to import as plugin."
    - "No importer registered for op: NonZero"
    - "getPluginCreator could not find plugin: GridSample version: 1"
    - could not find plugin ScatterND version 1
    - could not find plugin TRTBatchedNMS version 1
    - "Cannot find plugin: grid_sampler"
    - "could not find plugin: MultiHeadAttention"
    - "SequenceEmpty (checkSequenceEmpty): UNSUPPORTED_NODE: false"
    - checkCol2Im
    - checkDynamicQuantizeLinear
    - "mmdeploy:TRTBatchedNMS(-1) is not a registered function/op"
  what: the parser lacks an operator
  why: it looked for a plugin of that name, and found none
- code: unsupported-operator
  weight: fallback
  pattern: Plugin not found, are the plugin name|ROIAlign plugin was not found in the plugin registry
  examples:
    - Plugin not found, are the plugin name, version, and namespace correct?
    - ROIAlign plugin was not found in the plugin registry
  what: the parser lacks an operator
  why: it looked for a plugin of that name, and found none
  finds: unsupported-operator
  advice: "`onnxfix check` lists every such node at once"
- code: top-k
  pattern: only supports input K as an initializer|K exceeds the maximum value allowed
  examples:
    - This version of TensorRT only supports input K as an initializer
    - K exceeds the maximum value allowed (3840)
  what: TensorRT refused a TopK
  why: K must be at most 3,840, and before 8.6 a stored constant
- code: shape-operand
  pattern: |
    IIOneHotLayer cannot be used to compute a shape tensor|Cannot infer squeeze dimensions from a dynamic shape|
    inputs\.at\(\d\)\.is_weights\(\)|For range operator with dynamic inputs|isPartialWork\(p\.second\.symbolicRep\)
  examples:
    - an IIOneHotLayer cannot be used to compute a shape tensor
    - Cannot infer squeeze dimensions from a dynamic shape
    - "In function importPad: Assertion failed: inputs.at(1).is_weights()"
    - For range operator with dynamic inputs, this version of TensorRT only supports INT32
    - Assertion !isPartialWork(p.second.symbolicRep) failed
  what: TensorRT refused the way in which a shape or a setting is computed
  why: exporters write repeat_interleave, squeeze(), pad and arange with operators that it cannot evaluate while building
- code: if-shape
  pattern: IIfConditionalOutputLayer inputs must have the same shape|Must have inputs with equal ranks when condition
  examples:
    - IIfConditionalOutputLayer inputs must have the same shape
    - Must have inputs with equal ranks when condition is not a build-time constant
  what: the two branches of an If differ in shape
  why: squeeze(dim) and tile are exported with a guard, which shape analysis can usually decide
  advice: If the guard tests the batch, add --batch
- code: unsupported-form
  pattern: Antialiasing is not supported|addGridSample.{0,3}Error Code 3|does not support BOOL input type
  examples:
    - Antialiasing is not supported currently
    - "addGridSample: Error Code 3"
    - does not support BOOL input type for the Gather operator
  what: the parser has the operator, but not in this form
  why: it has no antialiased Resize, no GridSample of rank 5 and, before 8.5, no Gather on bool
- code: mixed-integers
  pattern: incompatible types Int(64|32) and Int(32|64)
  examples: [incompatible types Int64 and Int32]
  what: a node mixes int32 and int64
  why: TensorRT 8 narrowed every int64, which hid such hand edits; 10 keeps the types
- code: growing-loop
  fix: resolve_sequences
  pattern: inputs to IRecurrenceLayer have different dimensions
  examples: [inputs to IRecurrenceLayer have different dimensions]
  what: a value that a Loop carries changes size
  why: the loop appends to a tensor or a list, where TensorRT needs a stacked output
- code: cpu-quantisation
  fix: dequantize
  pattern: only supports symmetric quantization|Non-zero zero point is not supported
  examples:
    - TRT only supports symmetric quantization - zeroPt must be all zeros
    - Non-zero zero point is not supported
  what: the model was quantised for the CPU
  why: TensorRT takes only int8 with a zero point of 0
  advice: The result runs in float. To keep INT8, quantise the float model again, symmetrically
- code: operators
  fix: resolve_sequences
  pattern: Sequence\w+|ConcatFromSequence|SplitToSequence
  examples: []
  why: works on a sequence, which TensorRT has no type for
- code: operators
  fix: dequantize
  pattern: QLinear\w+|QGemm|\w+Integer(ToFloat)?|DynamicQuantize\w+
  examples: []
  why: comes from quantising for the CPU
- code: operators
  fix: expand_fused
  pattern: (Embed|Skip|SkipSimplified|Simplified)LayerNormalization|MultiHeadAttention|(Bias|Fast|Quick)Gelu|Fused(Conv|Gemm|MatMul)
  examples: []
  why: was fused by onnxruntime's optimiser
