"""A curve shows only what can be trusted, and converts to a DataFrame without loss."""

import mpmath
import numpy as np
import pytest

from stieltjes.learning import Curve, Isotropic, predict, simulate

PROBLEM = Isotropic(c=0.5, snr=4, sigma2=0.1)


def last_row(**errors):
    value = np.array([0.123456789])
    return repr(Curve(t=np.array([2.0]), test_mse=value, train_mse=value, **errors)).splitlines()[-1]


@pytest.mark.parametrize(
    ("error", "shown"), [(0, "0.123457"), (1e-15, "0.123457"), (1e-4, "0.123"), (1, "0")]
)
def test_digits_stop_at_the_numerical_error(error, shown):
    assert last_row(numerical_error={"test_mse": [error]}).split()[-1] == shown


def test_simulations_show_their_standard_errors():
    assert last_row(standard_error={"test_mse": [0.00234]}).endswith("0.1235 ± 0.0023")
    assert last_row(standard_error={"test_mse": [np.nan]}).endswith(" 0.123457")


def test_high_precision_is_shown_in_full():
    shown = repr(predict(PROBLEM, np.inf, digits=30)).split()[-3]
    with mpmath.workdps(50):  # Least squares has E/√V = 4/3 here.
        assert abs(mpmath.mpf(shown) - mpmath.ncdf(mpmath.mpf(-4) / 3)) < 1e-30


def test_a_long_curve_is_abridged_and_keeps_its_ends():
    curve = predict(PROBLEM, np.arange(1000))
    caption, _, *rows = repr(curve).splitlines()
    assert "1000 times, of which 21" in caption
    assert (len(rows), rows[0].split()[0], rows[-1].split()[0]) == (21, "0", "999")
    assert curve._repr_html_().count("<tr>") == 22


def test_a_frame_has_every_field_and_its_errors_on_request():
    curve = predict(PROBLEM, [1, 10, np.inf])
    frame = curve.to_frame(errors=True)
    assert list(frame["test_variance_1"]) == list(curve.test_variance[:, 1])
    assert list(frame["train_mse_numerical_error"]) == list(curve.numerical_error["train_mse"])
    assert curve.to_frame().shape == (3, 1 + 4 + 5 * 2)
    assert "test_mean_0_standard_error" in simulate(PROBLEM, 1, runs=2, rng=0, p=10).to_frame(errors=True)


def test_a_frame_keeps_every_digit():
    curve = predict(PROBLEM, 1, digits=40)
    assert curve.to_frame()["test_error"][0] == curve.test_error[0] != float(curve.test_error[0])
