"""Runs in words and as JSON. Nothing here changes a run, or prints."""
