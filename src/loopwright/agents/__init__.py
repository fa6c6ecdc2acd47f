"""Adapters for agent CLIs, and what agents are told. The engine owns their processes."""
