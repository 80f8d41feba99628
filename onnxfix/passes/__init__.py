"""The rewrites: one module a pass, and the machinery that they share."""
