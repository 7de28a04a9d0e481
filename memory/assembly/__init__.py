"""Fits the blocks that a strategy offers into the budget of a prompt."""
