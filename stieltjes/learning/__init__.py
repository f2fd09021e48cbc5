"""The training and test curves of gradient descent, predicted and simulated."""

from stieltjes.learning.curve import Curve
from stieltjes.learning.optimizers import GradientDescent, GradientFlow, Optimizer
from stieltjes.learning.prediction import predict
from stieltjes.learning.problems.dataset import Dataset
from stieltjes.learning.problems.gaussian_mixture import GaussianMixture
from stieltjes.learning.problems.isotropic import Isotropic
from stieltjes.learning.problems.random_features import RandomFeatures
from stieltjes.learning.problems.regression import Regression
from stieltjes.learning.simulation import simulate
from stieltjes.learning.stopping import Stop, best_stop

__all__ = [
    "Curve",
    "Dataset",
    "GaussianMixture",
    "GradientDescent",
    "GradientFlow",
    "Isotropic",
    "Optimizer",
    "RandomFeatures",
    "Regression",
    "Stop",
    "best_stop",
    "predict",
    "simulate",
]
