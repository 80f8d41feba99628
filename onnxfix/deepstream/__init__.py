"""nvinfer's config: reading one, checking it against a model, and writing one with its parser."""
