"""A Ray cluster behind the standard `Executor` interface, so that it runs the same units of work as one machine."""

import logging
import os
import pickle
import socket
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from datagen.runtime.extras import require
from datagen_formats.errors import DatagenError

_CONNECT_TIMEOUT_S = 10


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
