"""Contour integrals to the digits asked for, or a clear error."""

from contour.hankel import Hankel
from contour.integrals import integrate
from contour.laplace import invert_laplace
from contour.paths import Circle, Ellipse, MappedEllipse, Path, Polygon, Union
from contour.result import AccuracyError, Result
from contour.series import residue, taylor
from contour.studies import Study, Trial, study
from contour.zeros import Pole, Zero, poles, zeros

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
