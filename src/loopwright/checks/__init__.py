"""The one way to run checks, for a run, `check`, `guard`, `merge` and automations."""
