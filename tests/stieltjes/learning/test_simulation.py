"""`simulate`, against literal training loops and `predict`, and on several processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np
import psutil
import pytest

from stieltjes.learning import GradientFlow, Isotropic, predict, simulate
from stieltjes.learning.optimizers import GradientDescent
from stieltjes.learning.problem import Problem

PROBLEM = Isotropic(0.5, 2, 0.5)
STEPS = [
    GradientDescent(0.1),
    GradientDescent(0.1, momentum=0.8, ridge=0.1),
    GradientDescent(0.1, momentum=0.8, nesterov=True),
    GradientDescent(0.1, momentum=0.5, nesterov=True, ridge=0.3),
]


class Fixed(Problem):
    """The same draw in every run."""

    top = 1.0

    def __init__(self, instance):
        self.instance = instance

    def fields(self, training, goal):
        raise AssertionError("a simulation must not use the prediction")

    def draw(self, rng, p):
        return self.instance


@pytest.mark.parametrize("c", [0.5, 1, 2])
@pytest.mark.parametrize("method", STEPS)
def test_steps_match_a_literal_training_loop(method, c, monkeypatch):
    monkeypatch.setattr(GradientDescent, "_both", None)  # The closed forms play no part.
    X, y, w, score = instance = Isotropic(c, 2, 0.5).draw(np.random.default_rng(1), 24)
    rate, momentum, ridge = map(float, (method.rate, method.momentum, method.ridge))
    before, path = w, [w]
    for _ in range(300):
        ahead = w + momentum * (w - before)
        at = ahead if method.nesterov else w
        w, before = ahead - rate * (X.T @ (X @ at - y) / len(y) + ridge * at), w
        path.append(w)
    t = [300, 0, 1, 2, 7, 64, 7]
    curve = simulate(Fixed(instance), t, method, runs=1, rng=0)
    for name, value in score(np.array(path)[t], 0).items():
        assert getattr(curve, name) == pytest.approx(value, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("c", [0.5, 2])
def test_the_flow_matches_a_matrix_exponential_and_ends_at_least_squares(c, monkeypatch):
    from scipy.linalg import expm

    monkeypatch.setattr(GradientFlow, "_both", None)
    X, y, w, score = instance = Isotropic(c, 2, 0.5).draw(np.random.default_rng(1), 24)
    generator = np.block([[-X.T @ X, (y @ X)[:, None]], [np.zeros(25)]]) / len(y)
    weights = [(expm(6 * generator) @ np.append(w, 1))[:-1], w + np.linalg.pinv(X) @ (y - X @ w)]
    curve = simulate(Fixed(instance), [3, np.inf], GradientFlow(2), runs=1, rng=0)
    assert curve.test_mse == pytest.approx(score(np.array(weights), 0)["test_mse"], rel=1e-10)


@pytest.mark.parametrize("c", [0.5, 2])
@pytest.mark.parametrize("method", [GradientFlow(0.1), GradientFlow(0.1, 0.2), *STEPS])
def test_prediction_lies_within_the_sampling_error(method, c):
    problem, t = Isotropic(c, 2, 0.5), [0, 1, 5, 30, 10**6, np.inf]
    theory, trained = predict(problem, t, method), simulate(problem, t, method, runs=30, rng=0, p=160)
    for name in ("test_error", "test_mse", "train_mse"):
        gap = abs(getattr(theory, name) - getattr(trained, name))
        assert np.all(gap <= 4 * trained.standard_error[name] + 2 / 160)  # The bias is of order 1/p.


def test_the_standard_error_is_the_spread_of_the_mean():
    curves = [simulate(PROBLEM, 1, runs=8, rng=seed, p=16) for seed in range(100)]
    typical = np.sqrt(np.mean([curve.standard_error["test_mse"] ** 2 for curve in curves]))
    assert np.std([curve.test_mse for curve in curves]) == pytest.approx(typical, rel=0.25)


def test_a_draw_that_explodes_is_reported():
    barely = GradientDescent(0.99 * 2 / PROBLEM.top)
    with pytest.raises(ValueError, match=r"one of the draws.*largest stable rate"):
        simulate(PROBLEM, 1000, barely, runs=20, rng=0, p=20)


def run(workers):
    curve = simulate(PROBLEM, [1, 10, np.inf], STEPS[1], runs=12, rng=5, p=20, workers=workers)
    return curve.test_error.tolist(), curve.standard_error["train_mse"].tolist()


@pytest.mark.parametrize("workers", [1, 2, -1, map])
def test_results_do_not_depend_on_workers(workers):
    before = set(multiprocessing.active_children())
    assert run(workers) == run(None)
    assert set(multiprocessing.active_children()) <= before


def test_a_process_pool_gives_the_same_results():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert run(pool.map) == run(None)


def test_a_dask_cluster_gives_the_same_results():
    from distributed import Client, LocalCluster

    # Even without a dashboard the scheduler serves HTTP, by default on every interface.
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        assert run(client.get_executor().map) == run(None)


class Dying(Fixed):
    def draw(self, rng, p):
        os._exit(1)


@pytest.mark.skipif(
    multiprocessing.get_all_start_methods()[0] != "fork", reason="the class is not importable"
)
def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(BrokenExecutor):
        simulate(Dying(None), 1, runs=4, rng=0, workers=2)


ENDLESS = """
import os, signal, time
from stieltjes.learning import Isotropic, simulate

class Endless(Isotropic):
    def draw(self, rng, p):
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(60)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    simulate(Endless(1, 1), 1, runs=100, rng=0, workers=2)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("how", ["terminal", "notebook", "killed"])
def test_no_worker_outlives_an_interrupt(how, tmp_path):
    (script := tmp_path / "endless.py").write_text(ENDLESS)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script], start_new_session=True, **pipes) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        send = os.killpg if how == "terminal" else os.kill
        send(parent.pid, signal.SIGKILL if how == "killed" else signal.SIGINT)
        _, messages = parent.communicate(timeout=20)  # The pipes close only when the workers have gone too.
    assert messages.count("Traceback") == (how != "killed")
    assert not any(map(alive, workers))


def alive(process):
    try:
        for _ in range(100):
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            time.sleep(0.05)
    except psutil.NoSuchProcess:
        return False
    return True


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"runs": 0}, ValueError, "runs"),
        ({"runs": 10**12}, ValueError, "runs"),
        ({"rng": "seed"}, TypeError, "rng"),
        ({"workers": 0}, ValueError, "workers"),
        ({"workers": 1.5}, TypeError, "workers"),
        ({"workers": lambda job, runs: [job(0)]}, ValueError, "workers"),
        ({"p": None, "workers": 2}, ValueError, "p is needed"),
        ({"p": 10**9}, ValueError, "p"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        simulate(PROBLEM, 1, **{"runs": 2, "rng": 0, "p": 10, **options})


def test_an_oversize_draw_is_refused():
    with pytest.raises(ValueError, match="One run would draw"):
        simulate(Isotropic(1e-12, 1), 1, runs=1, rng=0, p=1000)
