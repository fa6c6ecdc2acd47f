"""The simulated world, with builders that race, goals that are numbers, and fresh starts."""

from msgspec.structs import replace

from loopwright.core import actions as act
from loopwright.core import events as e
from loopwright.core import metrics, races
from loopwright.core import plan as p
from loopwright.core.schedule import head_bar, schedule
from loopwright.core.state import WHOLE, unjudged
from loopwright.core.verdict import Measurement, Verdict

from support.world import AGENT, World

ON_THE_BASE = 100
# The base meets the last of them already.
TARGETS = (None, None, 50, 80, 120)


class RaceWorld(World):
    STEPS = 200

    def __init__(self, rng):
        super().__init__(rng)
        self.share_of_numbers = rng.choice([0, 0.3, 0.7])

    def settings(self):
        rng = self.rng
        return replace(
            super().settings(),
            critic=rng.choice([None, AGENT]),
            race=rng.choice([1, 2, 2, 3]),
            on_stuck=rng.choice(["ask", "fresh"]),
        )

    def plan(self):
        """A revision often changes only the targets, or only the attempts."""
        rng, run = self.rng, self.run
        if run.ratified and rng.random() < 0.6:
            criteria = p.Criteria(tuple(map(self.retargeted, run.plan.criteria)))
            budget = replace(run.plan.sections.budget, max_attempts_per_piece=rng.randint(1, 4))
            change = rng.choice([{"criteria": criteria}, {"budget": budget}])
            return replace(run.plan, sections=replace(run.plan.sections, **change))
        plan = super().plan()
        if rng.random() < 0.4:
            alone = p.Pieces((p.PieceSpec("p0"),))
            return replace(plan, sections=replace(plan.sections, pieces=alone))
        return plan

    def criterion(self, name):
        if self.rng.random() < self.share_of_numbers:
            command = self.rng.choice(["size", "size", "weight"])
            return self.retargeted(p.Criterion(name, command, metric=p.Metric("minimize")))
        return super().criterion(name)

    def retargeted(self, criterion):
        if criterion.metric is None:
            return criterion
        return replace(criterion, metric=p.Metric("minimize", self.rng.choice(TARGETS)))

    def step(self):
        if self.happens(0.1) and (choice := self.choice()):
            self.offer(choice, "user")
        if self.happens(0.1):
            self.offer(self.rng.choice(self.out_of_turn()))
        return super().step()

    def afterwards(self):
        return [*super().afterwards(), *filter(None, [self.choice()])]

    def persons_events(self):
        return [*super().persons_events(), *filter(None, [self.choice()])]

    def subjects(self):
        """The pieces, and all that have raced for them."""
        pieces = super().subjects()
        return pieces + [one for x in pieces for race in x.races for one in x.racers_in(race)]

    def choice(self):
        piece = self.rng.choice(list(self.run.pieces.values()))
        if not piece.races:
            return None
        racer = self.rng.choice(piece.racers_in(piece.races[-1]))
        if racer.work is None:
            return None
        if piece.landed_n <= piece.races[-1].after:
            return e.CandidateChosen(piece.id, racer.racer, racer.work)
        n = self.run.cursor
        moved = replace(racer.work, commit=f"chosen{n}", tree=f"tree{n}", onto=self.run.head)
        return e.CandidateChosen(piece.id, racer.racer, replace(moved, files=1), f"undone{n}")

    def out_of_turn(self):
        """What a job might write that was scheduled some time ago."""
        piece = self.rng.choice(list(self.run.pieces.values()))
        return [
            e.RaceStarted(piece.id, self.run.settings.race, piece.work),
            e.RaceDecided(piece.id, self.rng.randint(1, 3)),
            e.RacersCompared(piece.id, (2, 1)),
            e.WorkDiscarded(piece.id),
            e.BestTaken(piece.id),
        ]

    def pick(self, answers):
        return self.rng.choice(answers) if self.happens(0.6) else answers[0]

    def perform(self, action):
        match action:
            case act.Measure():
                self.measure(action.piece_id)
            case act.Compare():
                order = self.rng.sample(action.racers, len(action.racers))
                self.add(e.RacersCompared(action.piece_id, tuple(order)))
            case act.Decide():
                self.end_the_race(action)
            case _:
                super().perform(action)

    def build(self, piece):
        return self.begin(piece) if piece.racer else super().build(piece)

    def begin(self, piece):
        if not races.is_due(self.run, piece):
            return super().begin(piece)
        work = piece.work if piece.work and piece.work.files else None
        self.add(e.RaceStarted(piece.id, self.run.settings.race, work))
        is_over = act.Decide(piece.id, 1) in schedule(self.run, self.now)
        assert not is_over, "a race that ends as it starts would start again, for ever"
        return None

    def end_the_race(self, decide):
        """A builder may finish in the moment in which it is ended, and change the order."""
        builders = self.run.pieces[decide.piece_id].builders
        for builder in builders:
            self.finish(builder, "done" if self.happens(0.2) else "interrupted")
        write = self.offer if builders else self.add
        write(e.RaceDecided(decide.piece_id, decide.winner))

    def measure(self, key):
        run = self.run
        if key is None:
            criterion = unjudged(run.plan.criteria, run.baseline.verdicts, "metric")[0]
            found = Measurement(ON_THE_BASE, 0, (ON_THE_BASE,))
            verdict = Verdict(criterion.id, "pass", run.created.base, "base-tree", run.revision)
            return self.add(e.CheckFinished(None, 0, replace(verdict, measurement=found)))
        if key == WHOLE:
            criterion = unjudged(head_bar(run), run.on_head, "metric")[0]
            verdict = self.reading(criterion, run.head, run.integration.tree, ON_THE_BASE, None)
            return self.add(e.VerdictGiven(WHOLE, verdict))
        piece = run.piece(key)
        criterion, work = run.metric_of(piece), piece.candidate
        verdict = self.reading(criterion, work.commit, work.tree, self.best(criterion), piece)
        self.add(e.CheckStarted(key, 0, criterion.id))
        return self.add(e.CheckFinished(key, 0, verdict))

    def best(self, criterion):
        """What the head reads. Other work that has landed may have made it anything."""
        run = self.run
        if not run.integration.tree:
            return ON_THE_BASE
        ours = (v for v in run.integration.verdicts if v.criterion == criterion.id)
        known = (v.measurement for v in ours if v.measurement and v.tree == run.integration.tree)
        return next((found.value for found in known), self.rng.choice([70, 100, 250, 250]))

    def reading(self, criterion, commit, tree, against, piece):
        verdict = Verdict(criterion.id, "fail", commit, tree, self.run.revision)
        if self.happens(0.1):  # no number
            return verdict
        outcome, value = "gain", min(against - 1, 40)
        if self.happens(0.9):
            outcome = self.rng.choice(["gain"] * 4 + ["same", "loss", "unconfirmed", "holdout"])
            value = against + {"same": 0, "loss": 15}.get(outcome, -15)
        found = Measurement(value, 0, (value,), outcome, against)
        verdict = replace(verdict, measurement=found)
        if metrics.passes(self.run, criterion, verdict, piece):
            return replace(verdict, result="pass")
        return verdict
