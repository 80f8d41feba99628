- code: baked-batch
  fix: dynamic_batch
  pattern: |
    Backend has maxBatchSize \d+ whereas \d+ has been requested|values for profile \d+ violate shape constraints|
    reshape would change volume|at most one dimension may be inferred
  examples:
    - Backend has maxBatchSize 1 whereas 2 has been requested
    - kOPT values for profile 0 violate shape constraints
    - reshape would change volume
    - at most one dimension may be inferred
  what: the model or its engine does not fit the batch size
  why: tracing writes the batch into Reshape targets and other constants
  options: --batch 4
  advice: >-
    Give your own batch size, and delete an engine that was built for a smaller one. If the batch is 1, compare the
    height and width with those of the export
