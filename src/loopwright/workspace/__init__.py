"""Where agents and checks work: a tree with its dependencies, its services and its sandbox."""
