- code: scatter
  pattern: |
    Attribute reduction is not supported|Indices dimensions must be less than data dimensions|
    ScatterND with reduction is not supported|Unsupported reduction type
  examples:
    - Attribute reduction is not supported
    - Indices dimensions must be less than data dimensions
    - ScatterND with reduction is not supported
    - Unsupported reduction type
  what: the parser refused a scatter
  why: this release takes no reduction, in some not even "none", and only certain shapes of indices
  options: --also replace_scatternd
- code: foreign-node
  pattern: Could not find any implementation for node \{ForeignNode\[.*Scatter
  examples: ["Could not find any implementation for node {ForeignNode[/head/Slice_3.../head/ScatterND_14]}"]
  what: the builder found no way to run a fused region that starts or ends at a scatter
  why: the message names only the region's two ends, so it does not show that the scatter is at fault
  options: --also replace_scatternd
  advice: >-
    The workspace and the release matter as much: one such model built on 8.5.3 with workspace-size=6144, and on 8.6.1
    only at batch 1. Try that too, and the scatter_batch recipe. None of these cures is confirmed
- code: operators
  pattern: Scatter|ScatterND|ScatterElements
  examples: []
  why: came with TensorRT 8.2
