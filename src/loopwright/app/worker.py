"""Be a worker for other machines' runs."""

import asyncio
import itertools
from collections.abc import Callable

from loopwright.app.project import Project
from loopwright.app.run.sandbox_and_workers import require_remote, sandbox_for
from loopwright.core.settings import Workers
from loopwright.engine.workers.worker import Job, Worker
from loopwright.process.orphans import sweep
from loopwright.process.sandbox import why_unconfined
from loopwright.project import config as configs
from loopwright.store.home import make
from loopwright.store.lease import Lease


def work(
    project: Project,
    where: Workers,
    slots: int,
    mode: str,
    say: Callable[[str], object],
    interrupted: Callable[[], bool],
) -> None:
    from loopwright.connect.temporal import serve

    require_remote(project.repo, where)
    sandbox = sandbox_for(mode, configs.load(project.repo.root))
    if fault := why_unconfined(sandbox.mode):
        say(f"There is no sandbox: {fault}.")
    folders = (make(project.folder / "workers") / str(n) for n in itertools.count(1))
    folder = next(f for f in folders if Lease(f.with_suffix(".lease")).take(patience=0))
    worker = Worker(project.repo, folder, where, sandbox, say)
    sweep(str(folder))  # whatever a worker that was killed has left
    worker.clear()

    def ready() -> None:
        say(f"Working for the queue {where.queue} at {where.address}, until Ctrl-C.")

    try:
        asyncio.run(serve(where, slots, Job, worker.perform, ready, interrupted))
    finally:
        worker.clear()
