"""Each command against a closed form, in each format, and on bad input."""

import csv
import io
import math
import re
import subprocess
import sys
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from stieltjes import learning
from stieltjes.cli.options import numbers

MAIN = "curve --c 0.5 --snr 4 --sigma2 0.1"
COMMANDS = ["curve", "sweep", "functional", "density", "check", "study"]


def least_squares_error(c, s):
    """The Gaussian tail of s/√(s + c)·√(1 − min(c, 1/c)), which holds at t = inf from a zero start."""
    return mpmath.ncdf(-s / mpmath.sqrt(s + c) * mpmath.sqrt(1 - min(c, 1 / c)))


def test_the_main_job_prints_a_curve_and_draws_it(run, tmp_path):
    status, out, err = run(f"{MAIN} --plot curve.png")
    rows = [line.split() for line in out.splitlines()]
    assert (status, err) == (0, "")
    assert rows[2][:3] == ["t", "train_error", "test_error"]
    assert float(rows[-3][2]) == pytest.approx(least_squares_error(0.5, 4), abs=1e-7)
    least = float(re.search(r"least test error is ([\d.]+), at t", out)[1])
    assert 0.99 < least / min(float(row[2]) for row in rows[3:-2]) <= 1
    assert [path.read_bytes()[1:4] for path in tmp_path.iterdir()] == [b"PNG"]


def test_csv_and_json_keep_every_bit(run):
    curve = learning.predict(learning.Isotropic("0.5", 4, "0.1"), [1, 10])
    table = run(f"{MAIN} --t 1,10 --format csv")
    rows = list(csv.DictReader(io.StringIO(table.out)))
    columns = run(f"{MAIN} --t 1,10 --format json").json["columns"]
    for name, true in [
        ("test_mean_1", curve.test_mean[:, 1]),
        ("test_error_numerical_error", curve.numerical_error["test_error"]),
    ]:
        assert [float(row[name]) for row in rows] == columns[name] == list(true)
    assert "least test error" in table.err


def test_fifty_digits_survive_from_option_to_output(run):
    words = "curve --c 1/3 --snr 4.1 --t inf --t-max 0.001 --digits 50"
    (text,) = run(f"{words} --format json").json["columns"]["test_error"]
    with mpmath.workdps(70):
        true = least_squares_error(mpmath.mpf(1) / 3, mpmath.mpf("4.1"))
        assert abs(mpmath.mpf(text) - true) < 1e-50
        assert mpmath.nstr(true, 50) in run(words).out


def test_json_is_valid_with_infinities_and_a_single_run(run):
    columns = run("curve --c 1 --snr 4 --t inf --simulate 1 --p 20 --format json").json["columns"]
    assert columns["t"] == columns["test_mse"] == ["Infinity"]
    assert columns["simulated_test_error_standard_error"] == [None]


@pytest.mark.parametrize("optimizer", ["--rate 2 --ridge 0.1", "--rate 0.05 --momentum 0.5 --nesterov"])
def test_simulation_is_seeded_and_meets_the_prediction(run, optimizer):
    words = f"{MAIN} {optimizer} --t 2,30 --threshold 0.2 --simulate 20 --p 150 --format json"
    columns = run(words).json["columns"]
    gap = np.subtract(columns["test_error"], columns["simulated_test_error"])
    assert np.all(abs(gap) < 4 * np.array(columns["simulated_test_error_standard_error"]))
    assert run(words).json["columns"] == columns != run(f"{words} --seed 1").json["columns"]


def test_one_step_from_zero_is_the_class_mean(run):
    columns = run("curve --c 0.5 --snr 4 --steps --rate 0.1 --t 1 --format json").json["columns"]
    assert columns["test_mean_1"] == pytest.approx([0.1 * 4])  # w = rate·Xy/n


def test_a_data_set_is_scaled_and_centred_as_asked(run):
    X, y = load_digits(return_X_y=True)
    X, y = X[np.isin(y, [3, 8])], y[np.isin(y, [3, 8])]
    np.savez("digits.npz", X=X.astype(np.uint8), y=y)
    words = "curve --data digits.npz --counts 30,50 --scale 1/16 --center --t 1,10 --t-max 10 --format json"
    true = learning.predict(learning.Dataset((X - X.mean(axis=0)) / 16, y, (30, 50)), [1, 10])
    assert run(words).json["columns"]["test_error"] == pytest.approx(true.test_error, rel=1e-8)


@pytest.mark.parametrize(("c", "snr"), [("0.5:2:4", "4"), ("0.5", "1:100:3:log")])
def test_a_sweep_meets_least_squares_and_its_best_stop_is_best(run, tmp_path, c, snr):
    columns = run(f"sweep --c {c} --snr {snr} --t 1,inf --format json --plot sweep.svg").json["columns"]
    pairs = np.broadcast(columns.get("c", 0.5), columns.get("snr", 4))
    assert columns["t=inf"] == pytest.approx([float(least_squares_error(*pair)) for pair in pairs], abs=1e-12)
    assert np.all(columns["best"] < np.minimum(columns["t=1"], columns["t=inf"]))
    assert (tmp_path / "sweep.svg").exists()


@pytest.mark.parametrize(
    ("words", "true"),
    [
        ("-log(z) --c 0.5", 1 - math.log(2)),  # −∫ log x = 1 + (1/c − 1) log(1 − c)
        ("z^2-c --c 0.3 --method contour", 1),  # The second moment is 1 + c.
        ("z --c 2 --scale 1/3", 1 / 3),
        ("1/z --c 2 --over 0.01,inf", 0.5),  # 1/(c(c − 1))
        ("abs(z-2) --c 1 --points 2", 4 / math.pi),  # By x = 4 sin²θ.
        ("z^2 --c 0.5 --population 1,3 --weights 3/4,1/4", 3 + 0.5 * 1.5**2),  # E t² + c (E t)²
    ],
)
def test_functionals_meet_closed_forms(run, words, true):
    assert run(f"functional {words} --format json").json["columns"]["value"] == pytest.approx(
        [true], rel=1e-12
    )


def test_a_complex_value_has_two_columns(run):
    (row,) = csv.DictReader(io.StringIO(run("functional 2+i*z --c 0.5 --digits 20 --format csv").out))
    assert [float(row["value_real"]), float(row["value_imag"])] == [2, 1]


def test_density_gives_support_and_atoms(run):
    found = run("density --c 4 --x 0,5 --format json").json
    assert (found["support"], found["atoms"]) == ([[1, 9]], [[0, 0.75]])
    assert found["columns"]["pdf"] == pytest.approx([0, 4 / (2 * math.pi * 4 * 5)])
    assert found["columns"]["cdf"][0] == 0.75


def test_default_points_visit_every_component(run):
    found = run("density --c 0.01 --population 1,1000 --format json").json
    assert [sum(lo < x < hi for x in found["columns"]["x"]) >= 3 for lo, hi in found["support"]] == [True] * 2


def test_the_status_of_check_is_its_verdict(run):
    assert run("check log(z) --c 0.3 --claim '(1-1/c)*log(1-c)-1' --digits 40").status == 0
    assert run("check 1/z --c 0.3 --claim 1.4285714285714286 --digits 40").status == 1
    wrong = run("check 1+z --c 2 --claim 1.5 --format json")
    assert (wrong.status, wrong.json["agrees"]) == (1, False)
    assert "atom" in wrong.json["explanation"]


def test_study_shows_the_rounding_floor_of_each_precision(run):
    words = "study z^2 --c 0.25 --circle 1.25,4 --nodes 8,128 --digits float64,40 --format json"
    coarse, double, _, fine = run(words).json["columns"]["error"]
    assert coarse > 1e-7
    assert double < 1e-13
    assert fine < 1e-37


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_in_the_help_run(run, command):
    X, y = load_digits(n_class=2, return_X_y=True)
    np.savez("digits.npz", X=X, y=y)
    examples = re.findall(r"^ +stieltjes (.*)", run(f"{command} --help").out, re.MULTILINE)
    assert len(examples) >= 2
    for words in examples:
        assert run(words).status == 0, words


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("curve --c 0 --snr 4", "c must be greater than 0"),
        ("curve --c 0,5 --snr 4", "c must be a decimal number"),
        ("curve --c nan --snr 4", "c must be"),
        ("curve --c 1/0 --snr 4", "denominator of c"),
        ("curve --c 0.5", "--snr is needed"),
        (f"{MAIN} --t -1", "t must be at least 0"),
        (f"{MAIN} --t 1:2", "FIRST:LAST:COUNT"),
        (f"{MAIN} --t 0:1:5:log", "t must be greater than 0"),
        (f"{MAIN} --t 0:1:99999999999", "at most"),
        (f"{MAIN} --digits 0", "--digits"),
        (f"{MAIN} --format xml", "--format"),
        (f"{MAIN} --sigma 1", "--sigma"),
        (f"{MAIN} --steps", "--rate is needed"),
        (f"{MAIN} --steps --rate 5", "diverges"),
        (f"{MAIN} --steps --rate 0.1 --t 1:9:3,1.5", "whole"),
        (f"{MAIN} --nesterov", "without --momentum"),
        (f"{MAIN} --counts 5", "without --data"),
        (f"{MAIN} --t 1 --plot a.png", "two times"),
        (f"{MAIN} --plot a.doc", ".png"),
        (f"{MAIN} --plot nowhere/a.png", "no directory"),
        (f"{MAIN} --plot a.png --output a.png", "same file"),
        (f"{MAIN} --output .", "not a regular file"),
        ("curve --data none.npz --counts 5", "no file"),
        ("sweep --c 1,2 --snr 1,2", "exactly one"),
        ("functional 9**9**9**9 --c 0.5", "larger than"),
        ("functional z", "--c is needed"),
        ("functional z --c 2 --over 1", "LO,HI"),
        ("functional 1/z --c 2 --method residues --output a.csv", "with --over."),
        ("functional abs(z-1) --c 1 --plot a.png --output a.csv", "contour"),
        ("check z --c 2 --claim z", "without z"),
        ("study z --c 2 --digits many", "digits"),
        ("train", "No such command"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(run, tmp_path, words, reason):
    assert reason in run(words).refusal
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, deadline=None)
@given(st.decimals("0.001", "1000", places=3), st.decimals("0.001", "1000", places=3), st.integers(2, 60))
def test_ranges_keep_their_ends_and_their_order(first, last, count):
    for scale in ("", ":log"):
        found = numbers("t", f"{first}:{last}:{count}{scale}")
        assert (found[0], found[-1], len(found)) == (Fraction(first), Fraction(last), count)
        assert first == last or found == sorted(set(found), reverse=first > last)


def test_the_main_job_loads_no_plotting_library():
    script = f"import sys, stieltjes.cli; stieltjes.cli.main({MAIN.split()}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()
    assert b"least" in loaded
    assert not {b"matplotlib", b"pandas", b"rich"} & set(loaded)
