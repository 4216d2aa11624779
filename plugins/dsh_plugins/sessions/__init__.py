"""Keeping and opening sessions."""
