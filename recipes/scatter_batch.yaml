# The cure is unconfirmed: this failure has not been reproduced, and reports of it also point at dynamic shapes and
# at a small workspace. So the batch is pinned too. Build the engine beforehand, since nvinfer would free the batch.
version: 1
name: scatter_batch
description: "`ForeignNode[...ScatterND...]` has no implementation above batch 1: no ScatterND, batch 4 (unconfirmed)"
passes:
  - replace_scatternd
  - static_batch: {batch: 4}
