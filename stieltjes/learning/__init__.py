"""The training and test curves of gradient descent, predicted and simulated."""

from stieltjes.learning.curve import Curve
from stieltjes.learning.isotropic import Isotropic
from stieltjes.learning.optimizers import GradientFlow, Optimizer
from stieltjes.learning.prediction import predict
from stieltjes.learning.simulation import simulate
from stieltjes.learning.stopping import Stop, best_stop

__all__ = ["Curve", "GradientFlow", "Isotropic", "Optimizer", "Stop", "best_stop", "predict", "simulate"]
