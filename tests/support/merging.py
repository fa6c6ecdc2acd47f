"""Runs to merge: side by side, or each built on others as a queue starts them."""

from loopwright.app.project import Project
from loopwright.core import events as e
from loopwright.core.plan import Criteria, Criterion, Plan, Sections
from loopwright.core.settings import AgentSpec, Settings


def with_an_identity(project):
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    return project


def standing(project):
    return project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")


def subjects(project, since):
    return project.git("log", "--reverse", "--format=%s", f"{since}..").splitlines()


def builder(work, mend="exit 1"):
    """An agent with one script for its own piece, and another for follow-ups."""
    return f"if test $LOOP_PIECE = main; then\n{work}\nelse\n{mend}\nfi"


def ticket(project, name, agent, check="true", after=(), base=None):
    """Carry out a run whose goal is its name, from the head of the run that it comes after."""
    base = base or project.git("rev-parse", f"loop/{after[0]}" if after else "HEAD")
    settings = Settings(builder=AgentSpec("command", agent), after=after, prove="off")
    plan = Plan(name, Sections(Criteria((Criterion("check", check),))))
    project.git("branch", f"loop/{name}", base)
    created = e.RunCreated(name, str(project.root), f"loop/{name}", base, settings)
    events = (created, e.PlanProposed(1, plan), e.PlanRatified(1))
    Project.at(project.root).store.create(name, (("user", event) for event in events))
    return project.loop("resume", name, "--json").expect(0).json["head"]
