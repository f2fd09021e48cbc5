"""Where the runs of a simulation take place."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from contour.numerics import arguments

Workers: TypeAlias = int | Callable[[Callable[[int], Any], Iterable[int]], Iterable[Any]] | None

_job: Callable[[int], Any]
"""In a worker process, the job, which is sent there only once."""


@contextmanager
def mapped(job: Callable[[int], Any], count: int, workers: Workers) -> Iterator[Iterable[Any]]:
    """job(0), …, job(count − 1), in order. No process started here outlives the context."""
    if callable(workers):
        yield workers(job, range(count))
        return
    processes = 1 if workers is None else arguments.integer("workers", workers, least=-1)
    if processes == 0:
        raise ValueError("workers must be a number of processes, -1 for all the cores, or a map, not 0")
    cores = os.cpu_count() or 1
    processes = min(cores if processes == -1 else processes, count, 4 * cores)
    if processes == 1:
        yield map(job, range(count))
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import Pipe

    listener, alarm = Pipe(duplex=False)
    with (
        listener,
        alarm,
        ProcessPoolExecutor(processes, initializer=_start, initargs=(job, listener)) as pool,
    ):
        try:
            yield _in_order(pool, count, 4 * processes)
        except BaseException:
            alarm.send(None)  # The pool would wait for the runs under way.
            raise


def _in_order(pool: Any, count: int, ahead: int) -> Iterator[Any]:
    """As `pool.map`, but submitting few runs at a time, so that memory does not grow with their number."""
    pending: deque[Any] = deque()
    for index in range(count):
        pending.append(pool.submit(_run, index))
        if len(pending) > ahead:
            yield pending.popleft().result()
    yield from (future.result() for future in pending)


def _start(job: Callable[[int], Any], listener: Any) -> None:
    """Leave Ctrl-C to the parent, and exit as soon as it raises the alarm or dies."""
    from multiprocessing import connection, parent_process

    global _job
    _job, parent = job, parent_process()
    assert parent is not None
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        connection.wait([listener, parent.sentinel])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run(index: int) -> Any:
    return _job(index)
