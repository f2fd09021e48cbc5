"""Start-up: each command may take 1.5 times as long as importing the usual numerical libraries."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

SCRIPT = Path(sys.executable).with_name("stieltjes")
IMPORTS = "import numpy, scipy.special, scipy.linalg, mpmath"


@pytest.mark.parametrize("words", ["--help", "curve --c 0.5 --snr 4 --sigma2 0.1"])
def test_start_up(race, words, tmp_path, monkeypatch):
    # An installed package has bytecode, which a checkout may lack. A first run writes it for both sides.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    run = partial(subprocess.run, check=True, capture_output=True)
    peers = {f'`python -c "{IMPORTS}"`': partial(run, [sys.executable, "-c", IMPORTS])}
    ours = partial(run, [SCRIPT, *words.split()])
    for call in (ours, *peers.values()):
        call()
    race(f"`stieltjes {words}`", ours, peers, lambda _: None, budget=10)
