"""A simulated engine, agents and person around the real `fold`, `admit` and `schedule`."""

from msgspec.structs import replace

from loopwright.core import actions as act
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core import schedule as s
from loopwright.core import stacks
from loopwright.core.admit import admit
from loopwright.core.budget import Amounts, is_next_attempt_free, limits_after
from loopwright.core.findings import Finding, GuardReport, Mutant, Mutants, Opinion, Proof, RedTests
from loopwright.core.fold import fold
from loopwright.core.follow_ups import follow_up
from loopwright.core.settings import AgentSpec, Sandbox, Settings
from loopwright.core.state import WHOLE, Run, unjudged
from loopwright.core.test_changes import questions_for_a_critic
from loopwright.core.verdict import Verdict, Work
from loopwright.engine.failures_first import may_run_failures_first
from loopwright.engine.run_branch import landings
from loopwright.errors import Refused, Waiting

AGENT = AgentSpec("agent")
BUILDERS = AgentSpec("agent", then=(AgentSpec("other"),))


class World:
    STEPS = 150

    def __init__(self, rng):
        self.rng, self.run, self.now = rng, Run(), 1000.0
        self.history, self.refusals = [], 0
        # When kind, agents succeed, nothing crashes and the person grants what is asked.
        self.kind = False

    def settings(self):
        return Settings(
            builder=BUILDERS,
            critic=None if self.happens(0.1) else AGENT,
            lead=AGENT,
            prove=self.rng.choice(["report", "strict"]),
        )

    def play(self):
        self.add(e.RunCreated("run", "/checkout", "loop/run", "base", self.settings()), "user")
        self.add(e.PlanProposed(1, self.plan()), "user")
        self.meddle()
        self.go(self.STEPS)
        for _ in range(4):
            if self.run.verified and not self.run.delivery.cleaned:
                self.offer(self.rng.choice(self.on_its_pull_request()))
                self.go(15 if self.run.resumable else 0)
        if self.run.delivery.is_watching:
            self.offer(e.Watched("green", self.run.head))
        return self

    def resumed_from(self, run):
        self.run, self.kind = run, True
        return self.go(2000).run

    def go(self, steps):
        self.restart()
        for _ in range(steps):
            if self.run.resumable:
                self.step()
            elif self.happens(0.1):
                self.offer(self.rng.choice(self.afterwards()), "user")
                self.restart()
        return self

    def plan(self):
        rng, pieces = self.rng, []
        criteria = [self.criterion(f"c{n}") for n in range(rng.randint(1, 3))]
        for n in range(rng.randint(1, 4)):
            deps = tuple(piece.piece_id for piece in pieces if rng.random() < 0.3)
            owns = tuple(rng.sample(["a", "a/b", "ab", "c"], rng.randint(0, 2)))
            answers = rng.choice([None, tuple(c.id for c in criteria if rng.random() < 0.5)])
            brief = rng.choice(["", "", "a brief"])
            pieces.append(p.PieceSpec(f"p{n}", deps=deps, owns=owns, brief=brief, criteria=answers))
        pieces = [self.perhaps_red(piece, pieces, criteria) for piece in pieces]
        cost = rng.choice([None, 2.0])
        budget = p.Budget(rng.randint(1, 4), 1000, cost, rng.choice([60, 9000]), rng.randint(1, 3))
        return p.Plan(
            rng.choice(["goal", "goal", "another goal"]),
            p.Sections(p.Criteria(tuple(criteria)), budget, pieces=p.Pieces(tuple(pieces))),
        )

    def perhaps_red(self, piece, pieces, criteria):
        is_needed = any(piece.piece_id in other.deps for other in pieces)
        has_a_check = any(c.is_check and piece.answers_to(c.id) for c in criteria)
        return replace(piece, red=is_needed and has_a_check and self.rng.random() < 0.5)

    def criterion(self, name):
        kinds = [{"command": "true"}, {"command": ":"}, {}, {"judge": "person"}]
        return p.Criterion(name, **self.rng.choice(kinds))

    def add(self, event, origin="loop"):
        entry = e.Entry(self.run.cursor + 1, self.now, origin, event)
        admit(self.run, entry)
        self.history.append((self.run, entry))
        self.run = fold(self.run, entry)

    def offer(self, event, origin="loop"):
        """Add it if `admit` allows, and else return the refusal."""
        try:
            return self.add(event, origin)
        except (Refused, Waiting) as refusal:
            self.refusals += 1
            return refusal

    def afterwards(self):
        """What a person does with a run that has ended."""
        head, n = self.run.head, self.run.cursor
        taken = [e.RunApplied(head), e.RunMerged("main", head), e.RunPublished("url", head)]
        moved = e.BaseMoved(f"theirs{n}", f"their-tree{n}", "main")
        more = [self.follow_up(), self.follow_up(), self.takeover()]
        return [*more, moved, *taken, e.RunCleaned()]

    def on_its_pull_request(self):
        run, n = self.run, self.run.cursor
        incoming = e.Incoming("main", f"theirs{n}", self.rng.choice(["", run.created.base]))
        merged = Work(f"merged{n}", f"merged-tree{n}", run.head, 1)
        return [
            e.WatchBegan(),
            e.CommitsArrived(incoming, p.PieceSpec(f"take-in-{n}"), merged),
            e.HistoryJoined(incoming, f"joined{n}", run.integration.tree),
            e.GateRaised(
                f"push{n}", "push", "", "CI's files change.", ("ci.yml",), commit=run.head
            ),
        ]

    def follow_up(self):
        checks = self.rng.choice([[], [p.Criterion("", "true")]])
        return follow_up(self.run, "also", "More", "Do more.", checks)

    def takeover(self):
        piece = self.rng.choice(list(self.run.pieces.values()))
        unchanged = Work(self.run.head, self.run.integration.tree, self.run.head)
        return e.PieceTakenOver(piece.id, unchanged if piece.landed else None)

    def note(self):
        piece_id = self.rng.choice([None, *self.run.pieces])
        return e.NoteAdded(
            f"note {self.run.cursor}", piece_id, now=self.happens(0.3), to_lead=False
        )

    def happens(self, chance):
        return not self.kind and self.rng.random() < chance

    def restart(self):
        if self.run.resumable:
            if self.run.clock.running_since is not None and self.happens(0.5):
                self.add(e.ClockCaughtUp(self.now))
            for builder in self.run.builders:
                self.finish(builder, "interrupted")
            if self.run.clock.running_since is not None and self.happens(0.5):
                self.add(e.RunPaused())
            if self.happens(0.1):
                self.now += 5000
                self.add(e.ClockMoved(5000))
            self.add(e.RunResumed(is_timed=True))

    def step(self):
        self.now += 1
        if self.happens(0.4):
            self.meddle()
        if self.happens(0.06) and self.run.ratified:
            self.offer(self.rng.choice(self.changes_of_mind()), "user")
        if self.happens(0.04):
            self.offer(self.note(), "user")
        if self.happens(0.1):
            self.offer(self.rng.choice(self.asides()))
        if (self.happens(0.02) or self.run.lacks_a_plan) and self.run.resumable:
            self.add(e.DraftRequested("a note on the bar"), "user")
        if self.run.stopped or not self.run.resumable or self.happens(0.04):
            return self.restart()
        for landing in self.forged_landings() if self.happens(0.5) else ():
            self.offer(landing)
        run = self.run
        # The person is often away while work is stacked.
        is_away = not run.waiting and self.happens(0.9)
        choices = [
            *s.schedule(run, self.now),
            *run.builders,
            *(gate for gate in run.open_gates if not (is_away and gate.raised.lets_others_go_on)),
            *(e.PieceReleased(piece.id) for piece in run.held),
            *(e.PieceHandedBack(piece.id, self.snapshot()) for piece in run.taken_over),
            *([run.drafts.pending] if run.drafts.pending and not run.integration.landing else []),
        ]
        return self.perform(self.rng.choice(choices)) if choices else None

    def changes_of_mind(self):
        rng, run = self.rng, self.run
        piece = rng.choice(list(run.pieces.values()))
        owns = tuple(rng.sample(["a", "a/b", "ab", "c"], rng.randint(0, 2)))
        return [
            e.PieceAdopted(piece.id, "a-branch", self.snapshot()),
            e.PieceAdded(p.PieceSpec(f"added{run.cursor}", owns=owns), held=True),
            e.PieceCancelled(piece.id, skipped=rng.random() < 0.5),
            e.PieceScoped(piece.id, owns),
            e.FailuresExcused(("test",)),
            e.BuilderChosen(BUILDERS),
            e.RunResettled(Sandbox("auto")),
            e.AgentOptionsChanged(()),
            e.BarKept(),
            e.RedTestsTrusted(),
            self.follow_up(),
            self.takeover(),
        ]

    def asides(self):
        """What the engine records beside the jobs that `schedule` lists."""
        rng, run = self.rng, self.run
        piece, check = rng.choice(list(run.pieces.values())), rng.choice(run.plan.criteria).id
        return [
            e.Confined(""),
            e.SetupStarted("make", "log"),
            e.ServiceStarted("db", "log"),
            e.SetupFinished("log") if run.cursor % 2 else e.SetupCopied("check-1", 1),
            e.CheckIsolated(check),
            e.TrialStarted((), check, "log"),
            e.GuardStarted(piece.id, len(piece.attempts), check, "the base's tests", "log"),
            e.AgentStarted("critic", "agent", piece.id, "log"),
            e.AgentFinished("critic", piece.id, "log"),
            e.AgentStatus("agent", "working", piece.id),
            e.AgentLimited("agent", self.now + 3, "a limit"),
            e.AgentDenied("builder", piece.id, (e.Denial("Bash", "make deploy"),)),
            e.CompanionGiven("../api"),
        ]

    def perform(self, action):
        run = self.run
        match action:
            case act.Append():
                self.add(action.event)
            case e.PieceReleased() | e.PieceHandedBack():
                self.offer(action, "user")
            case act.Draft() if run.ratified and self.happens(0.1):
                self.add(e.Surveyed("Nothing needs to change."))
            case act.Draft():
                self.add(e.PlanProposed(len(run.drafts.proposals) + 1, self.plan()))
            case e.PlanProposed():
                self.decide(action)
            case act.Prepare() | act.Build() if self.lacks_a_footing(run.piece(action.piece_id)):
                self.find_footing(run.piece(action.piece_id))
            case act.Prepare():
                for_a_person = run.piece(action.piece_id).is_taken_over
                self.add(e.PiecePrepared(action.piece_id, for_a_person))
            case act.Build():
                self.build(run.piece(action.piece_id))
            case act.StopBuilder():
                ending = "budget" if action.over_budget else "interrupted"
                self.finish(run.piece(action.piece_id), ending)
            case act.Restack():
                self.restack(run.piece(action.piece_id))
            case act.Critique() if questions_for_a_critic(run, run.piece(action.piece_id)):
                self.give_an_opinion(run.piece(action.piece_id))
            case act.Judge() | act.Critique():
                self.judge(action.piece_id, "check" if isinstance(action, act.Judge) else "critic")
            case act.Guard():
                self.guard(run.piece(action.piece_id))
            case act.Discard():
                self.add(e.WorkDiscarded(action.piece_id, action.is_fresh_start))
            case act.Land():
                self.land()
            case _ if action in run.open_gates:
                self.answer(action)
            case _:
                self.work(action)

    def lacks_a_footing(self, piece):
        is_stacked = self.run.awaited_by(piece) and not piece.is_taken_over and not piece.racer
        return is_stacked and not (piece.footing and stacks.is_up_to_date(self.run, piece))

    def find_footing(self, piece):
        footing = stacks.needed(self.run, piece)
        if not footing.works:
            footing = replace(footing, commit=footing.head)
        elif self.happens(0.1):
            footing = replace(footing, conflicts=("shared",))
        else:
            footing = replace(footing, commit=f"footing{self.run.cursor}")
        self.add(e.PieceStacked(piece.id, footing))

    def restack(self, piece):
        self.find_footing(piece)
        if self.happens(0.3) and not self.run.integration.landing:
            reason = self.rng.choice(["conflict", "stale"])
            self.add(e.PieceReturned(piece.id, reason, self.snapshot(self.run.pieces[piece.id])))

    def give_an_opinion(self, piece):
        question = questions_for_a_critic(self.run, piece)[0]
        opinion = Opinion(question, not self.happens(0.3))
        self.add(e.OpinionGiven(piece.key, piece.candidate.commit, opinion))

    def build(self, piece):
        run = self.run
        if piece.work and piece.work.files and piece.work.onto != run.base_for(piece):
            conflicts = ("shared",) if self.happens(0.3) else ()
            return self.add(e.PieceMoved(piece.id, piece.work, self.snapshot(piece), conflicts))
        return self.begin(piece)

    def begin(self, piece):
        run = self.run
        builder = run.builder_for(piece, self.now)
        is_free = is_next_attempt_free(run, piece)
        return self.add(
            e.AttemptStarted(piece.key, piece.next_n, builder.name, "", "", len(run.notes), is_free)
        )

    def decide(self, proposal):
        if not self.happens(0.1) and not self.offer(e.PlanRatified(proposal.revision), "user"):
            return None
        self.add(e.PlanDeclined(proposal.revision, "no"), "user")
        return self.add(e.DraftRequested("declined"), "user")

    def snapshot(self, piece=None):
        n, outside = self.run.cursor, ("stray",) * self.happens(0.1)
        paths = () if self.happens(0.1) else (self.rng.choice(["shared", f"own{n}"]),)
        onto = self.run.base_for(piece) if piece else self.run.head
        return Work(f"commit{n}", f"tree{n}", onto, len(paths), outside, paths=paths)

    def work(self, piece):
        if self.happens(0.3):
            self.add(e.BudgetSpent(self.rng.randint(0, 500), self.rng.choice([None, 1.0])), "agent")
        elif self.happens(0.15):
            why = self.rng.choice(["limit", "outage"])
            n, streak = len(piece.attempts), self.rng.randint(1, 5)
            self.add(e.AttemptPaused(piece.key, n, self.snapshot(), why, "", self.now + 3, streak))
        else:
            self.finish(
                piece, self.rng.choice(["asked", "failed"]) if self.happens(0.2) else "done"
            )

    def finish(self, piece, ending):
        reason = "The goal needs it." if self.happens(0.5) else ""
        n = len(piece.attempts)
        finished = e.AttemptFinished(
            piece.key, n, self.snapshot(piece), ending, test_changes=reason
        )
        if self.happens(0.15):
            nothing = replace(finished.work, files=0, paths=(), outside=())
            finished = replace(finished, work=nothing, unchanged="It is there already.")
        self.add(finished)

    def verdict(self, criterion, commit, tree, by="check"):
        result = "fail" if self.happens(0.2) else "pass"
        beside = (
            by == "check" and criterion.id not in self.run.conditions.isolated and self.happens(0.5)
        )
        revision = self.run.revision
        return Verdict(criterion.id, result, commit, tree, revision, judge=by, overlapped=beside)

    def judge(self, piece_id, by):
        run = self.run
        if piece_id is None:
            due, place = (
                unjudged(run.plan.criteria, run.baseline.verdicts, by),
                (run.created.base, "base-tree"),
            )
        elif piece_id == WHOLE:
            due, place = (
                unjudged(s.head_bar(run), run.on_head, by),
                (run.head, run.integration.tree),
            )
        else:
            piece = run.piece(piece_id)
            due = unjudged(run.bar_of(piece), piece.last.verdicts, by)
            place = piece.candidate.commit, piece.candidate.tree
        verdict = self.verdict(due[0], *place, by)
        if piece_id and run.piece(piece_id).is_red and not self.happens(0.1):
            verdict = replace(verdict, result="fail")
        if piece_id and by == "check" and may_run_failures_first(run, run.piece(piece_id)):
            verdict = replace(verdict, is_partial=not verdict.passed and self.happens(0.5))
        if piece_id == WHOLE or by == "critic":
            return self.add(e.VerdictGiven(piece_id, verdict))
        self.add(e.CheckStarted(piece_id, 0, verdict.criterion))
        return self.add(e.CheckFinished(piece_id, 0, verdict))

    def guard(self, piece):
        if self.happens(0.1):
            self.add(
                e.GuardStarted(piece.key, len(piece.attempts), "c0", "the base's tests", "log")
            )
        finding = Finding("removed-test", "tests", 1, "test", "", self.rng.choice("ab"))
        is_explained = bool(piece.last.result.test_changes)
        found = GuardReport((finding,) * self.happens(0.7 if is_explained else 0.2))
        if self.happens(0.1):
            found = replace(found, added_by_the_run=(finding.id,))
        if self.happens(0.1):
            found = replace(found, notices=(replace(finding, rule="special-case"),))
        if piece.is_red:
            fault = "" if piece.last.failures else "no new test fails"
            found = replace(found, red=RedTests(piece.candidate.tree, ("test",), fault))
        elif self.happens(0.2):
            survivors = Mutants(survived=(Mutant("source", 1, "<", "<="),))
            found = replace(found, proof=Proof(mutants=survivors))
        self.add(e.GuardFinished(piece.key, len(piece.attempts), piece.candidate.commit, found))

    def land(self):
        run = self.run
        if run.integration.landing:
            return [self.add(event) for event in landings(run, run.integration.landing)]
        batch = s.ready_to_land(run)
        if self.happens(0.2):
            self.add(e.CheckIsolated(self.rng.choice(run.plan.criteria).id))
        if self.happens(0.15):
            return self.add(
                e.PieceReturned(
                    batch[0].id, self.rng.choice(["conflict", "stale"]), self.snapshot()
                )
            )
        commit, tree = f"merge{run.cursor}", f"merged{run.cursor}"
        if len(batch) == 1 and batch[0].candidate.onto == run.head:  # nothing needs merging
            tree = batch[0].candidate.tree
            if not self.offer(e.LandingStarted(batch[0].id, commit, tree, run.head)):
                return None
        verdicts = [
            self.verdict(criterion, commit, tree) for criterion in run.checks_to_land(batch)
        ]
        for verdict in verdicts:
            self.add(e.VerdictGiven(WHOLE, verdict))
        if failures := tuple(verdict for verdict in verdicts if not verdict.passed):
            return self.add(e.PieceReturned(batch[-1].id, "clash", self.snapshot(), failures))
        first, *others = (piece.id for piece in batch)
        if self.happens(0.2):  # as if the branch had moved while the batch was checked
            self.offer(e.LandingStarted(first, commit, tree, "base", tuple(others)))
            return None
        return self.add(e.LandingStarted(first, commit, tree, run.head, tuple(others)))

    def answer(self, gate):
        if stacks.is_abandoned(self.run, piece := self.run.piece(gate.raised.piece_id)):
            return self.offer(e.PieceCancelled(piece.id), "user")
        if self.happens(0.03):
            self.add(e.GateResolved(gate.id, "stop"), "user")
            return self.add(e.RunStopped("", final=True), "user")
        if "skip" in gate.answers and self.happens(0.3):
            self.add(e.GateResolved(gate.id, "skip"), "user")
            return self.offer(e.PieceCancelled(piece.id, skipped=True), "user")
        answers = [answer for answer in gate.answers if answer not in ("stop", "adjust", "skip")]
        action = self.pick(answers)
        limits = limits_after(self.run, gate.raised, action, Amounts(), self.now)
        return self.add(e.GateResolved(gate.id, action, limits), "user")

    def pick(self, answers):
        return answers[-self.happens(0.3)]

    def meddle(self):
        """Offer an event out of turn, from anyone. Only `admit` stands in its way."""
        rng, run = self.rng, self.run
        piece = rng.choice(self.subjects())
        work = piece.work or Work("base", "base-tree", "")
        parent = rng.choice([run.head, "base"])
        criterion = rng.choice(run.plan.criteria)
        verdict = replace(self.verdict(criterion, work.commit, work.tree), result="pass")
        events = [
            e.AttemptStarted(piece.key, piece.next_n, "a", is_free=self.happens(0.5)),
            e.PiecePassed(piece.id),
            e.LandingStarted(piece.id, f"forged{run.cursor}", rng.choice([work.tree, "x"]), parent),
            e.PieceLanded(piece.id, "forged"),
            e.RunFinished(),
            e.CheckFinished(piece.key, len(piece.attempts), verdict),
            e.VerdictGiven(piece.key, replace(verdict, judge="critic")),
        ]
        if self.happens(0.3):
            self.offer(rng.choice(self.persons_events()), rng.choice(["loop", "agent"]))
        else:
            self.offer(rng.choice(events), rng.choice(["loop", "loop", "agent", "user"]))

    def subjects(self):
        return list(self.run.pieces.values())

    def forged_landings(self):
        """Of work that has passed, on its own tree, without what it stands on or waits for."""
        run = self.run
        passed = (piece for piece in run.pieces.values() if piece.passed and not piece.done)
        passed = (piece for piece in passed if piece.is_red or run.awaited_by(piece))
        return [
            e.LandingStarted(piece.id, f"forged{run.cursor}", tree, run.head)
            for piece in passed
            for tree in (piece.work.tree, run.integration.tree)
        ]

    def persons_events(self):
        """One of each, as a person could well write it now."""
        run = self.run
        piece = self.rng.choice(list(run.pieces.values()))
        return [
            e.PlanRatified(len(run.drafts.proposals)),
            e.PlanDeclined(len(run.drafts.proposals), "no"),
            *(e.GateResolved(gate.id, gate.answers[0]) for gate in run.open_gates[-1:]),
            e.NoteAdded("a note"),
            e.DraftRequested("again"),
            e.FailuresExcused(("test",)),
            e.RunReopened(p.PieceSpec("forged")),
            e.RunResettled(Sandbox("off")),
            e.BarKept(),
            e.RedTestsTrusted(),
            e.BaseMoved("forged", "forged", "main"),
            self.takeover(),
            e.PieceHandedBack(piece.id, self.snapshot()),
            e.PieceReleased(piece.id),
            e.PieceScoped(piece.id, ()),
            e.PieceCancelled(piece.id),
            e.PieceAdopted(piece.id, "forged", self.snapshot()),
        ]
