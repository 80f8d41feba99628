- code: operators
  pattern: EfficientNMS_TRT|BatchedNMS(Dynamic)?_TRT|TRTBatchedNMS|grid_sampler|MMCVMultiLevelRoiAlign
  examples: []
  why: is a plugin that standard operators can replace
