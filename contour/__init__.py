"""Contour integrals to the digits asked for, or a clear error."""

from contour.integrals import integrate
from contour.paths import Circle, Ellipse, MappedEllipse, Path, Polygon, Union
from contour.result import AccuracyError, Result

__all__ = [
    "AccuracyError",
    "Circle",
    "Ellipse",
    "MappedEllipse",
    "Path",
    "Polygon",
    "Result",
    "Union",
    "integrate",
]
