"""Each subcommand, beside a minimal script. Both start a fresh interpreter, and print CSV."""

import csv
import subprocess
import sys
from functools import partial
from pathlib import Path

import mpmath
import pytest

from .jobs import Job, Race, survey

SCRIPT = """
from by_hand import *
digits, n = {digits}, {n}
if digits:
    flint().ctx.dps = digits + 5
def isotropic(c):
    return Isotropic(c, 4, 0.125, lambda x, t: flow(x, t, 1), digits)
def f(z):
    return np.log1p(n * z)
band = Band(31 / 32, digits)
{work}
for x in values:
    print(real(x).str(digits + 5, radius=False) if digits else x.real)
"""
MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""
COMMANDS = [
    (
        "curve --c 31/32 --snr 4 --sigma2 1/8 --t 1:{n}:{n}",
        "test_error",
        "problem = isotropic(band.c); problem.best_time()\n"
        "values = problem.test_error(np.arange(1.0, n + 1))",
        ("{} times", (2, 100, 1000), (2, 5, 50)),
    ),
    (
        "sweep --c 33/128:{last}/128:{n} --snr 4 --sigma2 1/8 --t 1",
        "best_time",
        "problems = [isotropic((k + 33) / 128) for k in range(n)]\n"
        "values = [x.best_time() for x in problems]\n"
        "[x.test_error(np.array([1, t])) for x, t in zip(problems, values)]",
        ("{} values of c", (2, 5, 50), (2, 3, 30)),
    ),
    (
        "functional log(1+{n}*z) --c 31/32",
        "value",
        "values = [band.functional(f)]",
        ("t = {}", (1, 100, 1000)),
    ),
    (
        "density --c 31/32 --x 1:2:{m}",
        "cdf",
        "x = 1 + np.arange(n + 1) / number(n, digits); band.pdf(x); values = band.cdf(x)",
        ("{} intervals", (1, 100, 1000), (1, 5, 50)),
    ),
    (
        "check log(1+{n}*z) --c 31/32",
        "value",
        "values = [band.functional(f), round_spectrum(lambda z: f(z) * band.stieltjes(z), 4, 1 / n, digits)]",
        ("t = {}", (1, 100, 1000)),
    ),
    (
        "study log(1+z) --c 31/32 --circle 2,2.5 --nodes {n}",
        "value_real",
        "z = np.exp(lifted((np.arange(n) + 0.5) * (2 * pi(digits) / n)) * 1j) * 2.5\n"
        "values = [-(np.log1p(z + 2) * band.stieltjes(z + 2) * z).sum() / n]\n"
        "with flint().ctx.workdps(more := (digits or 16) + 20): Band(31 / 32, more).functional(np.log1p)",
        ("{} nodes", (32, 256, 2560)),
    ),
]


@pytest.fixture(scope="module", autouse=True)
def bytecode(tmp_path_factory):
    """An installed package has bytecode, which a checkout may lack. A first run writes it for both sides."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.chdir(Path(__file__).parent)
        output(sys.executable, "-c", "import by_hand, flint, stieltjes.cli, stieltjes.learning")
        yield


def output(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout.splitlines()


def command(words, column, work, n, digits):
    line = [
        Path(sys.executable).with_name("stieltjes"),
        *words.format(n=n, m=n + 1, last=n + 32).split(),
        "--format",
        "csv",
    ]
    line += ["--digits", str(digits)] if digits else []

    def ours(digits):
        rows = [row for row in csv.DictReader(output(*line)) if row.get("kind") != "bulk"]
        return [mpmath.mpf(row[column]) for row in rows]

    def script(digits):
        return list(
            map(mpmath.mpf, output(sys.executable, "-c", SCRIPT.format(digits=digits, n=n, work=work)))
        )

    def memory(call):
        """The whole process's, from a parent too small to count."""
        return int(*output(sys.executable, "-c", MEMORY, *line))

    return Race(ours, {"a script": script}, script, memory, budget=0.3)


test = survey(
    Job(f"`stieltjes {words.split()[0]}`", partial(command, words, column, work), *sizes)
    for words, column, work, sizes in COMMANDS
)
