"""Deterministic equivalents of random-matrix resolvents, and their spectral functionals."""

from stieltjes.functionals.checks import CrossCheck, cross_check
from stieltjes.functionals.first_order import functional
from stieltjes.functionals.second_order import Fluctuations, fluctuations, two_point
from stieltjes.laws.empirical import Empirical
from stieltjes.laws.marchenko_pastur import MarchenkoPastur
from stieltjes.laws.mixture import Mixture, SampleCovariance
from stieltjes.laws.protocol import DeterministicEquivalent
from stieltjes.laws.transform import Transform

__all__ = [
    "CrossCheck",
    "DeterministicEquivalent",
    "Empirical",
    "Fluctuations",
    "MarchenkoPastur",
    "Mixture",
    "SampleCovariance",
    "Transform",
    "cross_check",
    "fluctuations",
    "functional",
    "two_point",
]
