"""The task files that `--plan` reads, one module a format. `project/tasklists.py` chooses."""
