"""From a failure to its cause: reading a log, shrinking a model, and trying alternatives."""
