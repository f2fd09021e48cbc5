"""Times each job beside its peers on one thread, and prints the table of docs/benchmarks.md."""

import time
import tracemalloc

import pytest
from threadpoolctl import threadpool_limits

from contour.quadrature.rules import rule

ROWS = []
HEADER = ("Job", "Peer", "Ours", "Theirs", "Ratio", "Our error", "Their error", "Evaluations", "Peak memory")


def seconds(call):
    rule.cache_clear()
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def duration(t):
    return f"{t:.3g} s" if t >= 1 else f"{t * 1e3:.3g} ms"


@pytest.fixture
def race(benchmark):
    """race(job, ours, peers, error): the best time of each callable, with no cache kept between calls.

    `ours` must build its own law or problem. `error` maps what any of the callables returns to its relative
    error. The peers run between our rounds, so that all of them meet the same noise.
    """

    def run(job, ours, peers, error, *, budget=1.0):
        with threadpool_limits(1):
            first, value = seconds(ours)
            runs = {name: [seconds(call)] for name, call in peers.items()}

            def between():
                for name, call in peers.items():
                    if sum(t for t, _ in runs[name]) < budget:
                        runs[name].append(seconds(call))
                rule.cache_clear()

            benchmark.pedantic(ours, setup=between, rounds=max(1, min(100, int(budget / first))))
            tracemalloc.start()
            ours()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        best = min(first, benchmark.stats.stats.min)
        for name, timings in runs.items():
            theirs = min(t for t, _ in timings)
            errors = ("–" if (e := error(v)) is None else f"{float(e):.0e}" for v in (value, timings[0][1]))
            times = duration(best), duration(theirs), f"{theirs / best:.3g}".replace("e+03", "e3")
            ROWS.append(
                (job, name, *times, *errors, getattr(value, "evaluations", "–"), f"{peak / 1e6:.1f} MB")
            )

    return run


def pytest_terminal_summary(terminalreporter):
    for row in [HEADER, ["---"] * len(HEADER), *ROWS]:
        terminalreporter.write_line(f"| {' | '.join(map(str, row))} |")
