"""Times each job beside its peers, and prints the two tables of docs/benchmarks.md."""

import pytest
from threadpoolctl import threadpool_limits

from .timing import best_times, clock, duration, figure, megabytes, peak_memory, small

FINDINGS = ("Our error", "Their error", "Evaluations", "Peak memory")
HEADERS = {
    "headlines": ("Job", "Peer", "Ours", "Theirs", "Ratio", *FINDINGS),
    "survey": ("Job", "Digits", "Sizes", "Peer", "Small", "Usual", "Ten times larger", *FINDINGS),
}
ROWS = {table: [] for table in HEADERS}


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.benchmark(timer=clock))


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def survey_rows():
    return ROWS["survey"]


@pytest.fixture
def race(benchmark):
    """race(job, ours, peers, error) adds a headline row for each peer.

    `ours` must build its own law or problem. `error` maps what any of the callables returns to its relative
    error. Each is repeated until it has taken `budget` seconds.
    """

    def run(job, ours, peers, error, *, budget=1.0):
        (best, value), *others = best_times([ours, *peers.values()], budget, benchmark=benchmark)
        cost = getattr(value, "evaluations", "–"), megabytes(peak_memory(ours))
        for name, (theirs, found) in zip(peers, others, strict=True):
            times = duration(best), duration(theirs), figure(theirs / best)
            ROWS["headlines"].append((job, name, *times, small(error(value)), small(error(found)), *cost))

    return run


def pytest_terminal_summary(terminalreporter):
    for table, header in HEADERS.items():
        if ROWS[table]:
            terminalreporter.section(table)
            for row in [header, ["---"] * len(header), *ROWS[table]]:
                terminalreporter.write_line(f"| {' | '.join(map(str, row))} |")
