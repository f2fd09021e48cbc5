import numpy as np
import pytest

from stieltjes.learning import GaussianMixture, predict, simulate


def test_a_class_belongs_on_its_labels_side_of_the_threshold():
    # With a constant feature, labels 0 and 1 put the scores on either side of ½.
    means = np.zeros((2, 100))
    means[:, 0], means[:, 1] = 3, [-2, 2]
    variances = np.append(0, np.ones(99))
    problem = GaussianMixture(means, [variances] * 2, [200, 200], labels=[0, 1])
    theory, trained = predict(problem, 1, threshold=0.5), simulate(problem, 1, threshold=0.5, runs=10, rng=0)
    assert np.all(theory.test_error_by_class < 0.06)
    assert trained.test_error == pytest.approx(theory.test_error, abs=0.005)
    assert trained.train_error == pytest.approx(theory.train_error, abs=0.01)
