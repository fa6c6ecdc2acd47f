"""The project as the user has it: its config, its environment and its dependencies."""
