"""Readers of text formats. They know nothing of runs."""
