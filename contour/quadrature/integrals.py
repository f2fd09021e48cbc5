"""The integral of a function along a path."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Point, Real
from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from contour.numerics.functions import Function
from contour.numerics.precision import Estimate, Goal, Settings, certify
from contour.numerics.result import Result
from contour.quadrature.adaptive import adapt
from contour.quadrature.panels import Arc, Samples
from contour.quadrature.paths import Path, Piece, working

RESOLUTION = 50
"""Features of f wider than one part in this many of a piece of the path, or of the spectrum, are seen."""


def integrate(
    f: Callable[[Any], Any],
    path: Path,
    *,
    points: Iterable[Any] = (),
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Result:
    """∫ f(z) dz along a path, with no factor 1/2πi.

    Args:
        f: Written with NumPy or mpmath. Leading axes in its values give many integrals from one set of nodes.
        points: Places on or near the path where f has a narrow peak, a jump or an integrable singularity.

    >>> from contour import Circle
    >>> print(f"{integrate(lambda z: np.exp(z) / z, Circle(0, 1)).value.imag:.10f}")
    6.2831853072
    """
    function, settings = Function(f), Settings.of(rtol, atol, digits)
    arguments.instance("path", path, Path)
    places = [arguments.point("points", z) for z in arguments.sequence("points", points)]
    return certify(lambda goal: line_integral(function, path, goal, places), settings)


def line_integral(
    f: Callable[[Array, Arithmetic], Array], path: Path, goal: Goal, points: Sequence[Point] = ()
) -> Estimate:
    """One attempt at ∫ f dz. Where f and the path have conjugate symmetry, the real part is exactly 0."""
    ar = goal.ar
    shape: list[int] = []
    nodes = 2 * max(RESOLUTION // 2 + 1, round(goal.digits))

    def arc(piece: Piece) -> Arc:
        def sample(s: Array) -> Samples:
            z, dz = piece.trace(s / 2 if mirrored else s)
            values = f(z, ar)
            shape[:] = values.shape[:-1]
            return Samples(z, values.reshape(1, -1, len(z)), dz[None, None])

        cuts = [_nearest(piece, working(z, ar), ar) for z in points]
        mirrored = piece.symmetric and _symmetric(f, piece, cuts, ar)
        if not mirrored:
            return Arc(sample, piece.kind, nodes if piece.kind == "periodic" else nodes * 3 // 2, cuts)
        kind = "even" if piece.kind == "periodic" else piece.kind
        cuts = [2 * min(s, 1 - s) for s in cuts]
        return Arc(sample, kind, nodes, cuts, part=lambda total: ar.complex(ar.number(0), ar.imag(total)))

    found = adapt([arc(piece) for piece in path.pieces(ar)], goal)
    value, error = found.value.reshape(shape), found.error.reshape(shape)
    return found._replace(value=value, error=error, path=path, magnitude=path.magnitude(f, ar))


def _symmetric(
    f: Callable[[Array, Arithmetic], Array], piece: Piece, cuts: list[Scalar], ar: Arithmetic
) -> bool:
    """Whether f(z̄) is the conjugate of f(z) to the last bits, on a grid as fine as the first rule's."""
    count = RESOLUTION // 2 + 1
    z, _ = piece.trace(np.concatenate([ar.number((np.arange(count) + 0.4142) / (2 * count)), cuts]))
    values = f(np.concatenate([z, ar.conj(z)]), ar)
    upper, lower = values[..., : len(z)], values[..., len(z) :]
    return bool((ar.abs(upper - ar.conj(lower)) <= ar.abs(upper) * (4 * ar.eps)).all())


def _nearest(piece: Piece, target: Scalar, ar: Arithmetic) -> Scalar:
    """The parameter of the point of a piece nearest to a target, by Gauss–Newton steps from a grid."""
    grid = ar.number((np.arange(512) + 0.5) / 512)
    s = grid[[np.argmin(ar.abs(piece.trace(grid)[0] - target))]]
    for _ in range(20):
        z, dz = piece.trace(s)
        step = np.clip(ar.mid(ar.real((z - target) / dz)), -2 * grid[0], 2 * grid[0])
        s = np.clip(ar.mid(s - step), ar.number(0), ar.number(1))
    return s[0]
