"""Loopwright runs coding agents until the work meets a bar that a person ratified."""

__version__ = "0.1.0"
