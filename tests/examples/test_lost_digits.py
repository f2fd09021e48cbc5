"""The example's contour integral of V(40) is compared with `predict`, which integrates on the real line."""

import math
import runpy
from pathlib import Path

import pytest

from stieltjes.learning import Isotropic, predict

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "lost_digits.py"))


def test_a_plain_ellipse_loses_every_digit_and_a_map_or_more_digits_mend_it():
    plain, plain_precise, mapped, _ = EXAMPLE["main"]().series()
    assert max(trial.correct for trial in plain) < 1
    assert plain[-1].lost > 13
    assert plain_precise[-1].correct > 15
    assert mapped[-1].lost < 1
    assert min(trial.correct for trial in mapped if trial.nodes >= 96) > 13
    assert mapped[2].observed_rate == pytest.approx(mapped[2].predicted_rate, rel=0.1)
    problem = Isotropic(EXAMPLE["C"], EXAMPLE["SNR"], EXAMPLE["SIGMA2"])
    variance = predict(problem, [40]).test_variance[0, 1]
    assert mapped[-1].value / (2j * math.pi) == pytest.approx(variance, rel=1e-12)
