"""Deterministic equivalents of random-matrix resolvents, and their spectral functionals."""

from stieltjes.functionals import functional
from stieltjes.law import DeterministicEquivalent
from stieltjes.marchenko_pastur import MarchenkoPastur

__all__ = ["DeterministicEquivalent", "MarchenkoPastur", "functional"]
