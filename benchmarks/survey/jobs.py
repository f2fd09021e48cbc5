"""A job is one public call at three sizes. Each job and precision makes one test, and one row of the survey.

A cell reads "our time / their time = **ratio**", the ratio being theirs over ours. At each size the peer is
the fastest that comes within 100 times our tolerance, or failing that the most accurate.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import flint
import mpmath
import numpy as np
import pytest

from contour import AccuracyError, Result

from ..timing import TooSlow, best_times, duration, figure, megabytes, peak_memory, small

BUDGET = 0.04
"""A call is repeated until it has taken so many seconds."""
LIMIT = 3
"""A call is stopped after so many seconds, and after half as many the larger sizes are left out."""
TRACED = 0.3
"""Tracing memory slows work at many digits fivefold, so there it is kept for calls shorter than this."""
RATIOS = (0.01, 0.97, 1.03, 50)
"""A job "at four c" goes through all of these, on both sides."""


class Race(NamedTuple):
    ours: Callable
    """Takes `digits=`, and builds its own law or problem."""
    peers: dict[str, Callable]
    """Each takes the digits, and runs with five more in FLINT and mpmath."""
    truth: Callable | None = None
    """Takes `digits=`, and may give only a `few` entries. Without it, our value and own estimate serve."""
    memory: Callable = peak_memory
    budget: float = BUDGET


class Job(NamedTuple):
    name: str
    race: Callable[..., Race]
    """Takes a size and the digits."""
    unit: str = ""
    sizes: tuple = (None,)
    sizes_at_50: tuple | None = None
    """The same by default, and () for a call that takes no digits."""
    refused: tuple = ()
    """The digits at which the manual says that the call is refused."""

    def sizes_at(self, digits):
        return self.sizes_at_50 if digits and self.sizes_at_50 is not None else self.sizes


def job(jobs, name, *arguments, **keywords):
    """Adds the decorated function to a list of jobs."""
    return lambda race: jobs.append(Job(name, race, *arguments, **keywords)) or race


def few(x):
    """Four entries of the last axis, where a reference for all would take too long."""
    return x if x.shape[-1] <= 4 else x[..., np.arange(4) * (x.shape[-1] - 1) // 3]


def plain(found):
    """Results, balls and nested lists as one array of numbers."""
    if isinstance(found, list | tuple):
        return np.array([part.tolist() for x in found if (part := plain(x)).size])
    return np.asarray(getattr(found, "value", found))


def relative(found, truth):
    """The largest relative error of any entry, or absolute where the truth is 0."""
    found, truth = plain(found), plain(truth)
    if found.size != truth.size:
        found = few(found)
    assert found.size == truth.size
    number = np.frompyfunc(lambda x: mpmath.mpmathify(x.mid() if hasattr(x, "mid") else x), 1, 1)
    pairs = zip(number(found.ravel()), number(truth.ravel()), strict=True)
    return np.max([float(abs(x - y) / (abs(y) or 1)) for x, y in pairs], initial=0)


def results(found):
    return [x for x in (found if isinstance(found, list) else [found]) if isinstance(x, Result)]


def estimate(found):
    return max((np.max(x.error / abs(x.value)) for x in results(found)), default=None)


class Timing(NamedTuple):
    time: float | None
    error: float | None
    note: int | str
    """Our evaluations, or the peer's name."""


def measure(race, digits):
    """Our timing, and that of the best peer."""
    calls = [partial(race.ours, digits=digits), *(partial(peer, digits) for peer in race.peers.values())]
    with flint.ctx.workdps(55), mpmath.workdps(55), np.errstate(all="ignore"):
        (ours, value), *others = best_times(calls, race.budget, LIMIT)
    with flint.ctx.workdps(80), mpmath.workdps(80), np.errstate(all="ignore"):
        truth = race.truth(digits=60 if digits else 20) if race.truth else value
        error = relative(value, truth) if race.truth else estimate(value)
        peers = [
            Timing(time, None if truth is None else relative(found, truth), name)
            for name, (time, found) in zip(race.peers, others, strict=True)
        ]

    def rank(peer):
        return max(np.nan_to_num(peer.error or 0, nan=np.inf), 100 * 10.0 ** -(digits or 12)), peer.time

    evaluations = sum(x.evaluations for x in results(value))
    return Timing(ours, error, evaluations), min(peers, key=rank, default=Timing(None, None, "–"))


def worst(errors):
    known = [error for error in errors if error is not None]
    return small(np.max(known) if known else None)


def cell(ours, theirs):
    return duration(ours) + ("" if theirs is None else f" / {duration(theirs)} = **{figure(theirs / ours)}**")


def row(job, sizes, digits):
    """The cells after the sizes. Evaluations and memory are those of the largest size that was timed."""
    cells, ours, peers, cost = [], [], [], ("–", "–")
    for size in sizes:
        try:
            mine, best = measure(race := job.race(size, digits), digits)
        except TooSlow:
            cells.append(f"over {LIMIT} s")
            break
        cells, ours, peers, last = [*cells, cell(mine.time, best.time)], [*ours, mine], [*peers, best], race
        if mine.time > LIMIT / 2:
            break
    if ours:
        traced = last.memory is not peak_memory or ours[-1].time < (TRACED if digits else 5 * TRACED)
        memory = megabytes(last.memory(partial(last.ours, digits=digits))) if traced else "–"
        cost = ours[-1].note or "–", memory
    return (
        "; ".join(dict.fromkeys(peer.note for peer in peers)) or "–",
        *(["–"] * (len(sizes) == 1) + cells + ["–"] * 2)[:3],
        *(worst(x.error for x in side) for side in (ours, peers)),
        *cost,
    )


def survey(jobs):
    """The test of a list of jobs. Its ids are their names with underscores, and `float64` or `digits50`."""

    def case(job, digits):
        words = re.sub(r"[^A-Za-z0-9]+", "_", job.name).strip("_")
        return pytest.param(job, digits, id=f"{words}-{f'digits{digits}' if digits else 'float64'}")

    cases = [case(job, digits) for job in jobs for digits in (None, 50) if job.sizes_at(digits)]

    @pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
    @pytest.mark.parametrize(("job", "digits"), cases)
    def test(job, digits, survey_rows):
        sizes = job.sizes_at(digits)
        if digits in job.refused:
            with pytest.raises((TypeError, ValueError, AccuracyError)):
                job.race(sizes[0], digits).ours(digits=digits)
            cells = "–", "–", "–", "refused, as documented", *"–" * 5
        else:
            cells = job.unit.format(", ".join(map(str, sizes))) or "–", *row(job, sizes, digits)
        survey_rows.append((job.name, digits or "float64", *cells))

    return test
