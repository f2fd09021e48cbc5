"""Start-up: each command may take 1.5 times as long as importing the usual numerical libraries."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

SCRIPT = Path(sys.executable).with_name("stieltjes")
IMPORTS = "import numpy, scipy.special, scipy.linalg, mpmath"


@pytest.mark.parametrize("words", ["--help", "curve --c 0.5 --snr 4 --sigma2 0.1"])
def test_start_up(race, words):
    run = partial(subprocess.run, check=True, capture_output=True)
    peers = {f'`python -c "{IMPORTS}"`': partial(run, [sys.executable, "-c", IMPORTS])}
    race(f"`stieltjes {words}`", partial(run, [SCRIPT, *words.split()]), peers, lambda _: None, budget=5)
