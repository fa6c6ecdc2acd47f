"""Have one job done on another machine, through Temporal. It carries bytes, and decides nothing."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol, TypeVar

from temporalio import activity, workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig
from temporalio.worker import Worker

from loopwright.core.settings import Workers
from loopwright.errors import Unready
from loopwright.formats.text import one_line

T = TypeVar("T")
BEAT = timedelta(seconds=1)
# A worker that is silent for this long is lost.
SILENCE = timedelta(seconds=12)
CALL = timedelta(seconds=5)
# How long to bear with a server that is down or a queue with no worker, and with a slow stop.
PATIENCE, STOP_PATIENCE = 60, 15
_REFUSALS = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)


@workflow.defn(name="loopwright.job", sandboxed=False)
class OneJob:
    """Frozen. A step added here would break the replay of every job under way."""

    @workflow.run
    async def run(self, order: bytes) -> bytes:
        report: bytes = await workflow.execute_activity(
            "loopwright.perform",
            order,
            result_type=bytes,
            start_to_close_timeout=timedelta(days=30),
            heartbeat_timeout=SILENCE,
            retry_policy=RetryPolicy(maximum_attempts=1),  # retries are the supervisor's
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        return report


class Lost(Exception):
    """A job ended with no report."""


class TemporalClient:
    """A supervisor's connection, for use from any thread."""

    def __init__(self, where: Workers) -> None:
        self._where = where
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._client = self._do(_connect(where))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def start(self, name: str, order: bytes, *, is_check: bool) -> None:
        began = time.monotonic()
        while True:
            try:
                self._do(
                    self._client.start_workflow(
                        OneJob.run,
                        order,
                        id=name,
                        task_queue=_queues(self._where)[is_check],
                        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                        rpc_timeout=CALL,
                    )
                )
            except WorkflowAlreadyStartedError:
                return  # only the reply was lost
            except RPCError as error:
                self._bear_with(error, began)
                time.sleep(BEAT.total_seconds())
            else:
                return

    def follow(
        self, name: str, halted: Callable[[], bool], hear: Callable[[bytes], object]
    ) -> bytes:
        """The job's report. Once halted, it is cancelled, and still reports what it has done."""
        job = self._client.get_workflow_handle(name, result_type=bytes)
        result = asyncio.run_coroutine_threadsafe(job.result(), self._loop)
        heard = attended = looked = time.monotonic()
        halted_at = None
        cancelled = False
        try:
            while True:
                wait([result], 0.1)
                now = time.monotonic()
                halted_at = halted_at or (now if halted() else None)
                try:
                    if result.done():
                        done = result
                        result = asyncio.run_coroutine_threadsafe(job.result(), self._loop)
                        return bytes(done.result())
                    if halted_at and now > halted_at + STOP_PATIENCE:
                        self._do(job.terminate(rpc_timeout=CALL))
                    elif halted_at and not cancelled:
                        cancelled = True
                        self._do(job.cancel(rpc_timeout=CALL))
                    elif now > looked + BEAT.total_seconds():
                        taken = self._listen(name, hear)
                        heard = looked = time.monotonic()
                        if halted_at and not taken:
                            self._do(job.terminate(rpc_timeout=CALL))
                        if taken or (now > attended + PATIENCE and self._has_workers()):
                            attended = now
                except WorkflowFailureError as error:
                    raise Lost(f"its worker was lost ({_root_cause(error)})") from error
                except RPCError as error:
                    if error.status == RPCStatusCode.NOT_FOUND and not _is_over(error):
                        raise Lost("the Temporal server does not know its job") from error
                    if halted_at and now > halted_at + STOP_PATIENCE:
                        raise Lost("the Temporal server is out of reach") from error
                    self._bear_with(error, heard)
                    time.sleep(0.2)
        finally:
            result.cancel()

    def _listen(self, name: str, hear: Callable[[bytes], object]) -> bool:
        """Whether a worker has taken the job."""
        seen = self._do(self._client.get_workflow_handle(name).describe(rpc_timeout=CALL))
        pending = seen.raw_description.pending_activities
        for payload in (p for one in pending for p in one.heartbeat_details.payloads):
            hear(payload.data)
        if not pending:  # it has either not begun, or is just ending
            return seen.history_length > 5
        return pending[0].HasField("last_started_time")

    def _has_workers(self) -> bool:
        where = self._where
        kind = TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
        asked = DescribeTaskQueueRequest(
            namespace=where.namespace, task_queue=TaskQueue(name=where.queue), task_queue_type=kind
        )
        if not self._do(self._client.workflow_service.describe_task_queue(asked)).pollers:
            cause = f"no worker serves the queue {where.queue} at {where.address}."
            raise Unready(cause, f"In a clone of the project, run `loop worker {where.address}`.")
        return True

    def _bear_with(self, error: RPCError, since: float) -> None:
        unknown = error.status == RPCStatusCode.NOT_FOUND and not _is_over(error)
        if unknown or error.status in _REFUSALS or time.monotonic() > since + PATIENCE:
            raise _unreachable(self._where, error) from error

    def _do(self, step: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(step, self._loop).result()


class Job(Protocol):
    def heartbeat(self) -> bytes: ...

    def cancel(self) -> None: ...


J = TypeVar("J", bound=Job)


async def serve(
    where: Workers,
    slots: int,
    new_job: Callable[[], J],
    perform: Callable[[bytes, J], bytes],
    ready: Callable[[], object],
    interrupted: Callable[[], bool],
) -> None:
    """Take jobs until interrupted. Checks have their own slots, to wait behind no attempt."""
    client = await _connect(where)
    threads = ThreadPoolExecutor(2 * slots)

    @activity.defn(name="loopwright.perform")
    async def one_job(order: bytes) -> bytes:
        job = new_job()
        report = asyncio.wrap_future(threads.submit(perform, order, job))
        while not report.done():
            try:
                activity.heartbeat(job.heartbeat())
                await asyncio.wait([report], timeout=BEAT.total_seconds() / 2)
            except asyncio.CancelledError:
                job.cancel()
        return report.result()

    workers = [
        Worker(
            client,
            task_queue=queue,
            workflows=[OneJob],
            activities=[one_job],
            max_concurrent_activities=slots,
            # Else a cancellation would first wait for the worker that has the workflow cached.
            max_cached_workflows=0,
            max_heartbeat_throttle_interval=BEAT,
            default_heartbeat_throttle_interval=BEAT,
            disable_eager_activity_execution=True,
        )
        for queue in _queues(where)
    ]
    running = asyncio.gather(*(worker.run() for worker in workers))
    ready()
    while not (interrupted() or running.done()):
        await asyncio.wait([running], timeout=0.2)
    try:
        if not running.done():
            await asyncio.gather(*(worker.shutdown() for worker in workers))
        await running
    except RuntimeError as error:
        raise _unreachable(where, error) from error


async def _connect(where: Workers) -> Client:
    def read(name: str) -> bytes | None:
        return Path(name).expanduser().read_bytes() if name else None

    try:
        from_file = (read(where.api_key_file) or b"").decode("utf-8-sig", "replace").strip()
        key = from_file or os.environ.get("TEMPORAL_API_KEY") or None
        tls = TLSConfig(
            server_root_ca_cert=read(where.tls_ca),
            client_cert=read(where.tls_cert),
            client_private_key=read(where.tls_key),
        )
        # A key never travels in the clear.
        secure = bool(key or where.tls or where.tls_ca or where.tls_cert)
        quiet = Runtime(telemetry=TelemetryConfig(logging=None))
        connecting = Client.connect(
            where.address, namespace=where.namespace, api_key=key, tls=secure and tls, runtime=quiet
        )
        return await asyncio.wait_for(connecting, 20)
    except (RuntimeError, ValueError, OSError) as error:
        raise _unreachable(where, error) from error


def _queues(where: Workers) -> tuple[str, str]:
    return where.queue, f"{where.queue}-checks"


def _is_over(error: RPCError) -> bool:
    return "already completed" in error.message


def _root_cause(error: BaseException) -> str:
    return _root_cause(error.__cause__) if error.__cause__ else one_line(str(error), 200)


def _unreachable(where: Workers, error: Exception) -> Unready:
    said = one_line(str(error), 300) or "no answer"
    return Unready(
        f"cannot use the Temporal server at {where.address}: {said}",
        "See that it is up, and see to the namespace, the TLS options and the API key.",
    )
