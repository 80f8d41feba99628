- code: data-dependent-output
  pattern: hasWildcard\(fullInferDims\)
  examples: ["Assertion `!hasWildcard(fullInferDims)' failed"]
  what: nvinfer aborted on an output whose size depends on the data
  why: NonMaxSuppression or NonZero gives as many rows as it finds, and nvinfer sizes its buffers once
  options: --target deepstream-7.1
- code: data-dependent-size
  pattern: |
    does not support data-dependent shape|incompatible with data-dependent shapes|has no runners that implement it|
    NonZero plugin creator version \d+ was not found
  examples:
    - ForeignNode does not support data-dependent shape for now
    - requires foreign node optimizations incompatible with data-dependent shapes
    - has no runners that implement it
    - NonZero plugin creator version 1 was not found
  what: the builder refused a size that depends on the data
  why: TensorRT cannot fuse across such a size, and TensorRT-RTX builds no NonMaxSuppression or NonZero
- code: operators
  pattern: NonZero|NonMaxSuppression|Compress|Unique
  examples: []
  why: gives a size that depends on the data, which can be replaced by a fixed one
