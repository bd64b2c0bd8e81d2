"""Where points run: on local processes, or on a Dask cluster. Both use the same workers."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from meta_agent_ros.campaign.worker import Job, Outcome, Worker
from meta_agent_ros.errors import MetaAgentError, import_extra

CONNECT_TIMEOUT = 10.0


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs to keep submitted."""

    def check(self) -> None:
        """Raises if no more jobs can run."""

    def submit(self, job: Job) -> Future[Outcome]: ...

    def close(self) -> None: ...


class Workers:
    """Keeps idle workers, because starting one takes longer than many an evaluation."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._closed = False

    def run(self, job: Job) -> Outcome:
        with self._lock:
            if self._closed:
                raise MetaAgentError("the workers have been closed")
            self._idle = [worker for worker in self._idle if worker.alive]
            self._busy.add(worker := self._idle.pop() if self._idle else Worker())
        try:
            return worker.run(job)
        finally:
            with self._lock:
                self._busy.remove(worker)
                self._idle.append(worker)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in *self._idle, *self._busy:
                if worker.alive:
                    worker.kill()


class LocalPool:
    def __init__(self, size: int) -> None:
        self.slots = size
        self._workers, self._threads = Workers(), ThreadPoolExecutor(size)

    def check(self) -> None:
        """A worker that dies is replaced."""

    def submit(self, job: Job) -> Future[Outcome]:
        return self._threads.submit(self._workers.run, job)

    def close(self) -> None:
        self._workers.close()
        self._threads.shutdown(cancel_futures=True)


class DaskPool:
    """The cluster's machines need this package, and the study's folder at the same path.

    When a Dask worker dies, Dask gives its jobs to another.
    """

    def __init__(self, address: str) -> None:
        distributed = import_extra("distributed", "dask")
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_TIMEOUT, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise MetaAgentError(f"no Dask scheduler answers at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        self._slots, self._submitted = 0, 0

    @property
    def slots(self) -> int:
        self.check()
        if not self._slots or self._submitted > self._slots * 8:  # workers come and go
            self._slots, self._submitted = 2 * max(1, sum(self._client.nthreads().values())), 0
        return self._slots

    def check(self) -> None:
        if self._client.status != "running":
            raise MetaAgentError("the Dask scheduler is gone")

    def submit(self, job: Job) -> Future[Outcome]:
        self._submitted += 1
        future: Future[Outcome] = self._executor.submit(_run_on_cluster, job, self._client.id)
        return future

    def close(self) -> None:
        if self._client.status == "running":
            self._client.run(_close_on_cluster, self._client.id, on_error="ignore")
        self._client.close()


_ON_THIS_DASK_WORKER: dict[str, Workers] = {}  # by client, so that edited code is loaded anew


def _run_on_cluster(job: Job, client: str) -> Outcome:
    return _ON_THIS_DASK_WORKER.setdefault(client, Workers()).run(job)


def _close_on_cluster(client: str) -> None:
    _ON_THIS_DASK_WORKER.setdefault(client, Workers()).close()
