"""Every method of every law."""

from functools import partial

import numpy as np

from stieltjes import (
    Mixture,
    functional,
)

from .by_hand import (
    number,
)
from .jobs import Job, Race, few, job, plain, survey
from .models import (
    SIGNAL,
    dense_classes,
    eight_decades,
    expression,
    marchenko_pastur,
    matrix,
    own_law,
    ten_classes,
)

JOBS = []
METHODS = ("stieltjes", "resolvent", "fixed_point", "support", "atoms", "spikes", "pdf", "cdf", "ppf")


def method_race(models, peer, method, size, digits):
    models = models(size, digits)
    calls = [(model, model.arguments(method)) for model in models]

    def ours(digits):
        return [getattr(model.law(), method)(*arguments, digits=digits) for model, arguments in calls]

    def theirs(digits, calls=calls):
        return [getattr(model.peer(digits), method)(*arguments) for model, arguments in calls]

    if not calls[0][1] and not plain(theirs(None)).size:
        return Race(lambda digits: ours(digits) and None, {})  # There is nothing to find.
    truth = partial(theirs, calls=[(model, model.arguments(method, few)) for model in models])
    return Race(ours, {peer: theirs}, truth if models[0].exact else None)


def construction_race(models, size, digits):
    models = models(size, digits)
    return Race(lambda digits: [model.law() for model in models] and None, {})


def sample_race(models, size, digits):
    models = models(size, digits)
    return Race(
        lambda digits: [model.law().sample(model.p, rng=0) for model in models] and None,
        {"NumPy": lambda digits: [model.draw(np.random.default_rng(0)) for model in models]},
    )


def functional_race(models, peer, size, digits):
    models = models(size, digits)
    return Race(
        ours := lambda digits: [functional(np.log1p, model.law(), digits=digits) for model in models],
        {peer: lambda digits: [model.peer(digits).functional(np.log1p) for model in models]},
        ours if models[0].p <= (5 if digits else 10) else None,
    )


def law_jobs(name, models, peer, unit, sizes, sizes_at_50, *, refused=(), absent=("fixed_point",)):
    """The jobs of one law. If its size is the number of points, calls that take none have one size."""
    whole = ("", (None,), None) if "points" in unit else (unit, sizes, sizes_at_50)
    yield Job(f"{name}: construction", partial(construction_race, models), *whole[:2], ())
    for method in METHODS:
        if method not in absent:
            size = whole if method in ("support", "atoms", "spikes") else (unit, sizes, sizes_at_50)
            race = partial(method_race, models, peer, method)
            yield Job(f"{name}: `{method}`", race, *size, (None, 50) * (method in refused))
    race, size = partial(sample_race, models), ("p = {}", (10, 30, 300)) if not whole[0] else whole[:2]
    yield Job(f"{name}: `sample`", race, *size, (), (None,) * ("sample" in refused))
    peer = peer if whole[0] else "trapezoid rule"
    yield Job(f"{name}: `functional`", partial(functional_race, models, peer), *whole)


POINTS = "{} points", (1, 100, 1000), (1, 2, 20)
FORMLESS = "resolvent", "sample"
JOBS += [
    *law_jobs("MP at four c", marchenko_pastur, "closed form", *POINTS),
    *law_jobs("Transform near threshold", expression, "closed form", *POINTS, refused=FORMLESS),
    *law_jobs("A user's law", own_law, "closed form", *POINTS, refused=FORMLESS),
    *law_jobs("Eight decades", eight_decades, "Newton", "p = {}", (5, 100, 1000), (2, 5, 50), absent=()),
    *law_jobs("Ten classes", ten_classes, "Newton", "p = {}", (10, 100, 1000), (5, 10, 100), absent=()),
    *law_jobs("Two dense classes", dense_classes, "Newton", "p = {}", (4, 10, 100), (2, 3, 30), absent=()),
    *law_jobs("Empirical", matrix, "eigenvalues", "p = {}", (10, 100, 1000), (2, 4, 40), refused=("pdf",)),
]


@job(JOBS, "Mixture near threshold: `spikes`", "p = {}", (10, 1000, 10_000))
def faint_spike(p, digits):
    def formula(digits):
        s = (number(mu, digits) ** 2).sum()
        return 1.25 + s + 0.25 / s

    mu = np.full(p, (SIGNAL / p) ** 0.5)
    return Race(
        lambda digits: Mixture([1, 1], [2 * p, 2 * p], means=[mu, -mu]).spikes(digits=digits),
        {"closed form": formula},
        formula,
    )


test = survey(JOBS)
