"""The stopwatch: processor time on one thread, with every cache emptied before every call."""

import gc
import math
import pkgutil
import resource
import signal
import time
import tracemalloc
from functools import lru_cache
from importlib import import_module

import flint
import mpmath

PACKAGES = ("contour", "stieltjes")


def our_caches():
    """Every `lru_cache` of ours. Other caches belong to a law or a problem, which each timed call builds."""
    for package in PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if not module.name.endswith("__main__"):
                import_module(module.name)
    kind = type(lru_cache(print))
    return [x for x in gc.get_objects() if type(x) is kind and x.__module__.startswith(PACKAGES)]


CACHES = our_caches()


def forget():
    for cache in CACHES:
        cache.cache_clear()
    flint.ctx.cleanup()
    mpmath.mp._tanh_sinh.clear()
    mpmath.mp._gauss_legendre.clear()


class TooSlow(BaseException):
    """Stops a call as Ctrl-C would."""


def clock():
    """The processor time of this process and of those that it has started."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(call, limit=math.inf):
    """The time of one call, and its value."""

    def watch(*_):
        if clock() - start > limit:
            raise TooSlow

    forget()
    signal.signal(signal.SIGALRM, watch)
    signal.setitimer(signal.ITIMER_REAL, 1, 0.5)  # A timer of processor time would coarsen that clock.
    start = clock()
    try:
        value = call()
        return clock() - start, value
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def best_times(calls, budget, limit=math.inf, benchmark=None):
    """The best time and the value of each call. They take turns, so that all meet the same noise.

    Given pytest-benchmark's fixture, the first call's rounds go through it, to be saved and compared.
    """
    firsts = [seconds(call, limit) for call in calls]
    times = [[t] for t, _ in firsts]

    def turn(start=0):
        for call, taken in zip(calls[start:], times[start:], strict=True):
            if sum(taken) < budget:
                taken.append(seconds(call)[0])
        forget()

    if benchmark:
        benchmark.pedantic(calls[0], setup=lambda: turn(1), rounds=min(math.ceil(budget / times[0][0]), 100))
        times[0].append(benchmark.stats.stats.min)
    else:
        for _ in range(100):
            if min(map(sum, times)) < budget:
                turn()
    return [(min(taken), value) for taken, (_, value) in zip(times, firsts, strict=True)]


def peak_memory(call):
    """The most bytes that Python and NumPy held during a call. FLINT's own are not seen."""
    forget()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def figure(x):
    return f"{float(f'{x:.3g}'):,.10g}" if x >= 1e-3 else f"{x:.0e}"


def duration(t):
    return f"{figure(t)} s" if t >= 1 else f"{figure(t * 1e3)} ms" if t >= 1e-3 else f"{figure(t * 1e6)} µs"


def small(error):
    return "–" if error is None else f"{float(error):.0e}" if error else "0"


def megabytes(size):
    return f"{size / 1e6:.1f} MB"
