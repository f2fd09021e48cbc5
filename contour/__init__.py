"""Contour integrals to the digits asked for, or a clear error."""

from contour.calculus.laplace import invert_laplace
from contour.calculus.series import residue, taylor
from contour.calculus.zeros import Pole, Zero, poles, zeros
from contour.numerics.result import AccuracyError, Result
from contour.quadrature.hankel import Hankel
from contour.quadrature.integrals import integrate
from contour.quadrature.paths import Circle, Ellipse, MappedEllipse, Path, Polygon, Union
from contour.studies.trials import Study, Trial, study

__all__ = [
    "AccuracyError",
    "Circle",
    "Ellipse",
    "Hankel",
    "MappedEllipse",
    "Path",
    "Pole",
    "Polygon",
    "Result",
    "Study",
    "Trial",
    "Union",
    "Zero",
    "integrate",
    "invert_laplace",
    "poles",
    "residue",
    "study",
    "taylor",
    "zeros",
]
