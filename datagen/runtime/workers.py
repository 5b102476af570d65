"""Runs units of work on this machine's cores or on a Ray cluster, and gives the results back in order."""

import gc
import logging
import os
import pickle
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from datagen.runtime.options import require
from datagen_formats.errors import DatagenError, UsageError

Unit = TypeVar("Unit")
Result = TypeVar("Result")

_this_thread = threading.local()

_CONNECT_TIMEOUT_S = 10


def cores() -> int:
    """The cores that this process may use, which under a scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """An executor, and the number of units that it runs at once."""

    executor: Executor
    count: int

    def map(self, work: Callable[[Unit], Result], units: Iterable[Unit]) -> Generator[Result, None, None]:
        """Yield `work(unit)` for each unit, in order.

        Only a few units run ahead of the reader, so `units` may be endless and memory stays flat. On a cluster, `work`
        and each unit must pickle, and `work` must be safe to run twice.
        """
        running: deque[Future[Result]] = deque()
        try:
            for unit in units:
                running.append(self.executor.submit(work, unit))
                while running and (len(running) > 2 * self.count or running[0].done()):
                    yield wait_for_any([running.popleft()]).pop().result()
            while running:
                yield wait_for_any([running.popleft()]).pop().result()
        finally:
            for future in running:
                future.cancel()


def wait_for_any(futures: Collection[Future[Result]]) -> set[Future[Result]]:
    """Wait until a future is done, and return all those that are.

    It waits in short spells, because once polars is imported, Ctrl-C no longer interrupts a wait with no timeout.
    """
    while not (done := wait(futures, 0.2, FIRST_COMPLETED).done):
        pass
    return done


@contextmanager
def start_workers(count: int | None = None, *, processes: bool = False, ray: str | None = None) -> Iterator[Workers]:
    """Start `count` workers, by default one for each core, and stop them when the block ends.

    They are threads, which suit work that releases the GIL. With `processes` they are processes, and with `ray` they
    are the cores of the cluster at that address.
    """
    if count is not None and count < 1:
        raise UsageError(f"--workers {count} leaves nobody to do the work; use 1 or more")
    local, stopping = count or cores(), threading.Event()
    if ray:
        cluster = RayExecutor(ray)
        workers = Workers(cluster, count or cluster.cores)
    elif processes and local > 1:
        # A worker's memory-mapped index looks like a leak to loky, which would restart it with a warning.
        os.environ.setdefault("LOKY_MAX_MEMORY_LEAK_SIZE", str(1 << 50))
        # Unlike the standard pool, loky's does not run the user's script again in each worker.
        from loky import ProcessPoolExecutor

        workers = Workers(ProcessPoolExecutor(local, initializer=_start_process, initargs=(os.getpid(),)), local)
    else:
        workers = Workers(ThreadPoolExecutor(local, initializer=_remember_stop_event, initargs=(stopping,)), local)
    try:
        yield workers
    finally:
        stopping.set()
        workers.executor.shutdown()


def start_processes(count: int | None, units: int) -> AbstractContextManager[Workers]:
    """Start worker processes for this many units, but never more than one for each. A single unit runs in a thread."""
    return start_workers(min(cores() if count is None else count, max(1, units)), processes=True)


def _remember_stop_event(stopping: threading.Event) -> None:
    _this_thread.stopping = stopping


def stop_if_unwanted() -> None:
    """Raise `CancelledError` in a worker thread whose pool is being stopped.

    A long unit calls this now and then, so that Ctrl-C or another unit's error need not wait for its end.
    """
    if hasattr(_this_thread, "stopping") and _this_thread.stopping.is_set():
        raise CancelledError


def _start_process(parent: int) -> None:
    # Workers keep large caches, which the collector would otherwise walk again and again.
    gc.set_threshold(100_000)
    _end_with_parent(parent)


def _end_with_parent(parent: int) -> None:
    """A run that is killed outright cannot stop its worker processes, so each one watches for that itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class RayExecutor(Executor):
    """Runs units of work on the Ray cluster at `address`. If a node dies, Ray runs its units again elsewhere.

    If the caller has already started a Ray session, that session is used and is left open.
    """

    def __init__(self, address: str) -> None:
        require("ray", "--ray")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        self._ray, self._is_ours = ray, not ray.is_initialized()
        try:
            if self._is_ours:
                _check_reachable(address)
                ray.init(address, logging_level=logging.ERROR)
        except (OSError, ValueError):
            raise DatagenError(f"no Ray cluster answers at {address}; give its head node's HOST:PORT") from None
        self.cores = max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._task = ray.remote(_run_on_node).options(scheduling_strategy="SPREAD")

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        # We pickle the work ourselves, since Ray would hand arrays over read-only, and kernels need writable ones.
        job = self._ray.cloudpickle.dumps(partial(work, *args, **kwargs))
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        self._task.remote(Path.cwd(), job).future().add_done_callback(partial(self._pass_on_result, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._is_ours:
            self._ray.shutdown()

    def _pass_on_result(self, future: Future[Any], done: Future[bytes]) -> None:
        error = done.exception()
        if error is None:
            future.set_result(pickle.loads(done.result()))
        elif isinstance(error, self._ray.exceptions.RayTaskError):
            future.set_exception(error.cause if isinstance(error.cause, DatagenError | OSError) else error)
        else:
            cause = type(error).__name__
            future.set_exception(DatagenError(f"the cluster lost a unit of work ({cause}); run the same command again"))


def _check_reachable(address: str) -> None:
    """Raise `OSError` if nothing listens at the address. Ray itself would keep trying for many minutes."""
    if address not in ("auto", "local"):
        place = urlsplit(address if "//" in address else f"//{address}")
        socket.create_connection((place.hostname or "", place.port or 0), _CONNECT_TIMEOUT_S).close()


def _run_on_node(folder: Path, job: bytes) -> bytes:
    # Relative paths must mean what they mean to the driver, or shards would land where it never looks.
    if not folder.is_dir():
        raise DatagenError(f"the node {socket.gethostname()} has no {folder}; run from a folder that all nodes share")
    os.chdir(folder)
    return pickle.dumps(pickle.loads(job)())
