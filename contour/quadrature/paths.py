"""Paths of integration. Closed ones run anticlockwise, and polygons follow their vertices."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Parameters, Point, Real, exact, point, store
from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from contour.numerics.precision import Settings
from contour.quadrature.adaptive import MAX_NODES
from contour.quadrature.band import band
from contour.quadrature.rules import Kind, rule


class Piece(NamedTuple):
    """A smooth part of a path."""

    trace: Callable[[Array], tuple[Array, Array]]
    """z and dz/ds for s in [0, 1]."""
    kind: Kind
    symmetric: bool = False
    """Whether z(1 − s) is the conjugate of z(s)."""


class Path(Parameters, ABC):
    """A path is a list of smooth pieces. `a + b` is the union of two paths."""

    @abstractmethod
    def pieces(self, ar: Arithmetic) -> list[Piece]: ...

    def magnitude(self, f: Callable[[Array, Arithmetic], Array], ar: Arithmetic) -> float:
        """log₁₀ of a size that ∫ f dz may have without being 0, for a path that can tell."""
        return math.inf

    def nodes(self, n: int, ar: Arithmetic) -> tuple[Array, Array]:
        """`rule` in working numbers."""
        pieces, nodes, weights = self.pieces(ar), [], []
        if n < len(pieces):
            raise ValueError(f"n must be at least {len(pieces)}, one node for each piece of the path")
        for index, piece in enumerate(pieces):
            count = (n + index) // len(pieces)
            if piece.kind == "open" and count > 1:
                fejer = rule("open", count, ar)
                s, w = fejer.nodes[:count], fejer.weights
            else:
                s, w = ar.number(np.arange(1, 2 * count, 2)) / (2 * count), ar.number(1) / count
            z, dz = piece.trace(s)
            nodes.append(z)
            weights.append(dz * w)
        return ar.mid(np.concatenate(nodes)), ar.mid(np.concatenate(weights))

    def rule(self, n: int, digits: int | None = None) -> tuple[Any, Any]:
        """n nodes z and weights w for which Σ w·f(z) approximates ∫ f(z) dz.

        >>> z, w = Circle(0, 1).rule(8)
        >>> print(f"{(w / z).sum().imag:.6f}")
        6.283185
        """
        n, ar = arguments.integer("n", n, least=1, most=MAX_NODES), Settings.of(None, 0, digits).goal().ar
        with ar.active():
            z, w = self.nodes(n, ar)
            return ar.export(z), ar.export(w)

    def __add__(self, other: "Path") -> "Union":
        return Union(self, other)


def working(z: Point, ar: Arithmetic) -> Scalar:
    """An exact point as a working number."""
    return ar.complex(ar.number(z[0]), ar.number(z[1]))


@dataclass(frozen=True, init=False, repr=False)
class Ellipse(Path):
    """The ellipse with semi-axes `a` along the real direction and `b` along the imaginary one."""

    center: Point
    a: Fraction
    b: Fraction

    def __init__(self, center: Any, a: Real, b: Real) -> None:
        store(self, center=point("center", center), a=exact("a", a, above=0), b=exact("b", b, above=0))

    def pieces(self, ar: Arithmetic) -> list[Piece]:
        center, a, b = working(self.center, ar), ar.number(self.a), ar.number(self.b)

        def trace(s: Array) -> tuple[Array, Array]:
            sine, cosine = ar.sin_cos_pi(2 * s)
            return ar.complex(cosine * a, sine * b) + center, ar.complex(sine * -a, cosine * b) * (2 * ar.pi)

        return [Piece(trace, "periodic", self.center[1] == 0)]


class Circle(Ellipse):
    """The circle of a given centre and radius."""

    def __init__(self, center: Any, radius: Real) -> None:
        radius = exact("radius", radius, above=0)
        super().__init__(center, radius, radius)

    @property
    def radius(self) -> Fraction:
        return self.a

    def __repr__(self) -> str:
        return f"Circle(center={arguments.show(self.center)}, radius={arguments.show(self.a)})"


@dataclass(frozen=True, init=False, repr=False)
class MappedEllipse(Path):
    """A path round [lo, hi] that keeps clear of singularities at lo − `left` and hi + `right`.

    It is an ellipse in log(z − lo + left) − log(hi + right − z), so a small clearance costs few nodes.
    With `left` alone it stays in the half-plane Re z > lo − left, where exp(−tz) is bounded for all t up
    to 1/left at once. With both it stays in the disc between the two points.

    Args:
        eta: The log of the ellipse's Bernstein radius. The default lies halfway to the edge of that region.
    """

    lo: Fraction
    hi: Fraction
    left: Fraction
    right: Fraction
    eta: Fraction

    def __init__(
        self, lo: Real, hi: Real, *, left: Real = None, right: Real = None, eta: Real = None
    ) -> None:
        lo = exact("lo", lo)
        hi = exact("hi", hi, above=lo)
        gaps = (
            None if x is None else exact(name, x, above=0) for name, x in (("left", left), ("right", right))
        )
        shape = band(lo, hi - lo, *gaps)
        length = sum(math.log1p(shape.width / gap) for gap in (shape.left, shape.right))
        widest = math.asinh(2 * math.pi / length)  # Beyond it the path would pass through infinity.
        eta = exact("eta", min(math.asinh(math.pi / length) / 2, 1) if eta is None else eta, above=0)
        if eta >= widest:
            raise ValueError(f"eta must be less than {widest:.3g} for these clearances, not {float(eta):.3g}")
        store(self, lo=lo, hi=hi, left=shape.left, right=shape.right, eta=eta)

    def pieces(self, ar: Arithmetic) -> list[Piece]:
        shape = band(*(ar.number(x) for x in (self.lo, self.hi - self.lo, self.left, self.right)))
        lift = ar.number(self.eta) / ar.pi

        def trace(s: Array) -> tuple[Array, Array]:
            position, speed = shape.at(ar.complex(1 - 2 * s, lift), ar)
            return position.x, -2 * speed

        return [Piece(trace, "periodic", True)]


@dataclass(frozen=True, init=False, repr=False)
class Polygon(Path):
    """Straight sides from each vertex to the next, and from the last back to the first."""

    vertices: tuple[Point, ...]

    def __init__(self, vertices: Iterable[Any]) -> None:
        corners = [point("vertices", vertex) for vertex in arguments.sequence("vertices", vertices)]
        corners = [z for z, after in zip(corners, corners[1:] + corners[:1], strict=True) if z != after]
        if len(corners) < 3:
            raise ValueError("vertices must hold at least 3 different points")
        store(self, vertices=tuple(corners))

    def pieces(self, ar: Arithmetic) -> list[Piece]:
        def trace(start: Point, stop: Point, s: Array) -> tuple[Array, Array]:
            side = working((stop[0] - start[0], stop[1] - start[1]), ar)
            return s * side + working(start, ar), np.full(s.shape, side)

        following = self.vertices[1:] + self.vertices[:1]
        return [Piece(partial(trace, *ends), "open") for ends in zip(self.vertices, following, strict=True)]

    def __repr__(self) -> str:
        return f"Polygon([{', '.join(map(arguments.show, self.vertices))}])"


@dataclass(frozen=True, init=False, repr=False)
class Union(Path):
    """Several paths, whose integrals add."""

    paths: tuple[Path, ...]

    def __init__(self, *paths: Path) -> None:
        if not paths:
            raise ValueError("paths must hold at least one path")
        for path in paths:
            arguments.instance("each of paths", path, Path)
        store(self, paths=paths)

    def pieces(self, ar: Arithmetic) -> list[Piece]:
        return [piece for path in self.paths for piece in path.pieces(ar)]

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.paths))
