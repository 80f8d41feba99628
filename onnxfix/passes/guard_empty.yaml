- code: empty-frame
  pattern: Division by 0 detected in the shape graph|Reshape dimension of -1 has indeterminate solution
  examples:
    - 'Myelin (Division by 0 detected in the shape graph. Tensor (Divisor) "sp__mye2" is equal to 0.; )'
    - "reshaping failed for tensor: /RoiAlign_output_0 Reshape dimension of -1 has indeterminate solution"
  what: the engine stopped on a frame without detections
  why: a size is worked out by dividing by the number of detections, most often for a Reshape with -1
  finds: data-dependent-size
