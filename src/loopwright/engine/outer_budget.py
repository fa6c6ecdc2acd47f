"""A budget over several runs, on top of each one's own."""


class OuterBudget:
    """A run that stands alone has this one, which sets no limit."""

    def is_used_up(self) -> bool:
        """Whether the run may start no agent now. What is paid for is still judged."""
        return False

    def cost_for_an_agent(self) -> float | None:
        """Return the most that the run's next agent may spend, and set that aside for it."""
        return None
