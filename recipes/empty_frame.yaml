version: 1
name: empty_frame
description: "`Division by 0 detected in the shape graph` on a frame without detections; keeps inputs and outputs"
passes:
  - guard_empty
