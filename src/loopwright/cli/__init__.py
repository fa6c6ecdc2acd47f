"""The `loop` command: parse, call a use case, print."""
