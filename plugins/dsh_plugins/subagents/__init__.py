"""Handing tasks to other sessions."""
