"""Proof that a rewritten model suits its targets and gives the original's results."""
