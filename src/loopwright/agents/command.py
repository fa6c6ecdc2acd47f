"""Any shell command as an agent."""

from loopwright.agents.base import Agent, Launch, Request
from loopwright.system import shell


class AnyCommand(Agent):
    structured = False

    def launch(self, request: Request) -> Launch:
        model = {"LOOP_MODEL": self.spec.model} if self.spec.model else {}
        return Launch(shell(self.spec.command), request.prompt_file, model)
