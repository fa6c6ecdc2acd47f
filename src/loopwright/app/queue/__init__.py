"""A backlog: tickets that each become an ordinary run, under one budget."""
