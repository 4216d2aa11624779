"""Turns, steps, and what the model is told."""
