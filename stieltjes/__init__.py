"""Deterministic equivalents of random-matrix resolvents, and their spectral functionals."""

from stieltjes.checks import CrossCheck, cross_check
from stieltjes.empirical import Empirical
from stieltjes.functionals import functional
from stieltjes.law import DeterministicEquivalent
from stieltjes.marchenko_pastur import MarchenkoPastur
from stieltjes.mixture import Mixture, SampleCovariance
from stieltjes.second_order import Fluctuations, fluctuations, two_point
from stieltjes.transform import Transform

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
