"""The search for zeros and poles, at working precision.

The power sums of a region (`winding`) suggest where they are, through the Hankel pencil of Kravanja,
Sakurai and Van Barel (1999). Shrinking circles then close in on each. The search of a region ends only when
the points found account for all its sums, so that a zero cannot hide a pole; otherwise it is cut in two.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from contour.calculus.winding import (
    MAX_VARIATION,
    MOMENTS,
    Census,
    Integrand,
    Region,
    basis,
    census,
    halves,
    logarithm,
)
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision, Scalar
from contour.numerics.precision import Breakdown, Goal, LimitedPrecision, brief
from contour.quadrature.paths import Circle

MAX_REGIONS = 2000
"""The most regions that one search may examine. That is enough for a few thousand roots."""
MAX_CUTS = 40
"""The most times in a row that a region may be halved."""
ZOOM = 1.0737e-3
"""Points within this fraction of a region's size are examined as one cluster. Roots favour round numbers."""

_RING = 16


class Root(NamedTuple):
    """A zero or a pole in working numbers."""

    location: Scalar
    """Complex in type. A real or imaginary part well within the error is exactly 0."""
    order: int
    """Negative at a pole."""
    error: Scalar


def converted(roots: Sequence[Root], ar: Arithmetic) -> list[Root]:
    """Roots in another arithmetic."""
    return [Root(ar.complex(ar.number(z)), m, ar.number(error)) for z, m, error in roots]


class _Ring(NamedTuple):
    """What f on a circle says of a root of known order inside."""

    center: Scalar
    radius: Scalar
    centroid: Scalar
    misfit: Scalar
    """How far log f is from that of one root at the centroid, through other roots or through rounding."""
    logs: Array


class Search:
    """The search inside one path."""

    def __init__(self, f: Integrand, goal: Goal, whole: Census) -> None:
        self.f, self.goal, self.size, self.regions = f, goal, whole.size, 0
        # Near a pole log f grows like a logarithm, and near an essential singularity like a power.
        self.most = min(10 * whole.variation + 1000, MAX_VARIATION)

    def within(
        self, region: Region, seen: Census, ar: Arithmetic, roots: list[Root], cuts: int = 0
    ) -> list[Root]:
        """The roots in a region, of which some may be known."""
        # A second look can find a close zero and pole that the stronger roots hid.
        for look in range(3):
            if explains(seen, roots, ar):
                return roots
            more = [
                root
                for u, order, radius in (_clusters(seen, roots, ar) if look < 2 else ())
                for root in self.isolate(
                    seen.center + seen.size * ar.number(u), seen.size * radius, order, ar
                )
            ]
            if not more:
                break
            roots = [old for old in roots if all(_distinct(old, new, ar) for new in more)] + more
        if cuts == MAX_CUTS:
            raise Breakdown(
                f"f is not meromorphic near z = {brief(seen.center)}. The path must enclose no cut or"
                " essential singularity.",
                final=True,
            )
        parts = [(half, self._census(half, seen.size, ar)) for half in halves(region, seen.center, ar)]
        # The wilder half first, so as to meet an essential singularity before the roots that crowd round it.
        parts.sort(key=lambda part: -part[1].variation)
        return [root for part in parts for root in self.within(*part, ar, [], cuts + 1)]

    def confirm(self, region: Region, roots: list[Root], rough: Census, ar: Arithmetic) -> Census | None:
        """A census that shows the roots to be all there are, if they are. `rough` is one with fewer digits.

        With its roots divided out f needs fewer nodes, and a few sums can tell that nothing is left.
        """

        def deflated(z: Array, ar: Arithmetic) -> Array:
            # Products, because they cost far less than powers and quotients.
            zeros, poles = (
                math.prod(z - place for place, m, _ in converted(roots, ar) for _ in range(sign * m))
                for sign in (1, -1)
            )
            return ar.mid(self.f(z, ar) * poles / ar.mid(ar.number(zeros)))

        seen = census(deflated, region, Goal(ar, self.goal.rtol, 0), count=3)
        seen = seen._replace(variation=rough.variation, outline=rough.outline)
        seen = seen._replace(moments=seen.moments + _sums(seen, roots, ar)[0])
        return seen if explains(seen, roots, ar) else None

    def _in_disc(self, circle: Circle, ar: Arithmetic) -> list[Root]:
        region = circle.pieces(ar)
        return self.within(region, self._census(region, circle.radius, ar), ar, [])

    def _census(self, region: Region, size: Scalar, ar: Arithmetic) -> Census:
        # A close zero and pole weigh more in a smaller region, so its sums need fewer digits.
        rtol = ar.number(self.goal.rtol) * ar.number(self.size) / ar.number(size)
        seen = census(self.f, region, Goal(ar, min(ar.mid(rtol), ar.number(1e-12)), 0), self.most)
        self.regions += 1
        if self.regions > MAX_REGIONS:
            raise Breakdown(
                f"f has too many roots, or a singularity, near z = {brief(seen.center)}. Use a smaller path.",
                final=True,
            )
        return seen

    def _tolerance(self, z: Scalar, ar: Arithmetic) -> Scalar:
        rtol, size = ar.number(self.goal.rtol), ar.number(self.size)
        return ar.mid(rtol * max(min(ar.abs(z), size), ar.mid(rtol * size)) / 4)

    def isolate(self, center: Scalar, radius: Scalar, order: int, ar: Arithmetic) -> list[Root]:
        """The roots in a small disc, whose orders should add up to `order`."""
        if not order and radius < self._tolerance(center, ar):
            return []
        held, fine = self._close_in(center, radius, order, ar) if order else (None, ar)
        with fine.active():
            if held:
                center, radius = fine.number(held.centroid), fine.number(held.radius)
                parts = (fine.mid(x) for x in (fine.real(center), fine.imag(center)))
                place = fine.complex(*(x if abs(x) > radius / 8 else 0 * x for x in parts))
                roots = [Root(place, order, radius)]
            if not held or radius > 2 * self._tolerance(center, fine):
                circle = Circle(fine.export(center), fine.export(radius))
                ample = finer(fine) if order or fine.eps * fine.abs(center) > radius * 1e-8 else fine
                try:
                    with ample.active():
                        roots = self._in_disc(circle, ample)
                except LimitedPrecision:
                    if not held or _smooth(held.logs):
                        roots = self._in_disc(circle, ar)
        return converted(roots, ar)

    def _close_in(
        self, center: Scalar, radius: Scalar, order: int, ar: Arithmetic
    ) -> tuple[_Ring | None, Arithmetic]:
        """The smallest circle that holds the whole order, down to the tolerance, and its arithmetic."""
        held, failed, limit = None, 0, (abs(order) + 2) * (4 * self.goal.ar.bits + 100)
        while True:
            with ar.active():
                center, radius, failed = ar.complex(ar.number(center)), ar.number(radius), ar.number(failed)
                ring = _ring(self.f, center, radius, order, ar)
                if ring.misfit < 0.03:
                    held, center = ring, ring.centroid
                    if radius <= 2 * self._tolerance(center, ar):
                        return held, ar
                elif ar.bits < limit and self._rounded(ring, order, ar):
                    ar = finer(ar)
                    continue
                else:
                    failed = radius
                if not held or ar.number(held.radius) < 10 * failed:
                    return held, ar
                last = ar.number(held.radius)
                blur = last * min(ar.mid(30 * (ar.number(held.misfit) + ar.eps)), ar.number(0.25))
                radius = ar.mid(
                    max(ar.mid(blur), self._tolerance(center, ar), ar.mid(np.sqrt(failed * last)))
                )

    def _rounded(self, ring: _Ring, order: int, ar: Arithmetic) -> bool:
        """Whether more digits can be had, and change the values on a ring."""
        fine = finer(ar)
        with fine.active(), suppress(LimitedPrecision):
            logs = _ring(
                self.f, fine.complex(fine.number(ring.center)), fine.number(ring.radius), order, fine
            ).logs
            return not np.abs(logs - ring.logs).max() < 1e-3
        return False


def finer(ar: Arithmetic) -> Arithmetic:
    """The next arithmetic to try when f cancels."""
    return Multiprecision(2 * ar.bits + 22)


def _distinct(a: Root, b: Root, ar: Arithmetic) -> bool:
    return bool(ar.abs(a.location - b.location) > a.error + b.error)


def _smooth(logs: Array) -> bool:
    """Whether values round a ring are free of noise."""
    return bool(np.abs(np.fft.fft(logs)[_RING // 2 - 1 : _RING // 2 + 2]).max() < 1e-7)


def require_analytic(f: Integrand, seen: Census, ar: Arithmetic) -> None:
    """Refuse an f such as z̄ or |z|, for which every region would seem to hold something.

    On a small ring, ∂ log f/∂z̄ is the coefficient at the frequency −1 over the radius. Two rings just inside
    the boundary must agree on it, because roots and noise scale in other ways.
    """
    a, b = seen.outline[0][len(seen.outline[0]) // 3 :][:2]
    u = max(a + 1j * (b - a), a - 1j * (b - a), key=lambda u: abs(seen.winding(u)))
    center, radius = seen.center + seen.size * ar.number(u), seen.size * (seen.clearance(u) / 30)
    wide, narrow = (np.fft.fft(_ring(f, center, radius / k, 0, ar).logs)[-1] * k for k in (1, 8))
    if abs(wide - narrow) < abs(wide) / 100 - 1e-15:
        raise Breakdown(f"f is not analytic at z = {brief(center)}. Conjugates and absolute values are not.")


def _ring(f: Integrand, center: Scalar, radius: Scalar, order: int, ar: Arithmetic) -> _Ring:
    """Round a lone root at u = d, log(f/u^order) has the coefficient −order·d^k/k at the frequency −k."""
    turns = ar.number(np.arange(_RING)) * 2 / _RING
    logs = logarithm(f, ar.exp_i_pi(turns) * radius + center, ar)
    logs = logs - ar.complex(ar.number(0), turns * order * ar.pi)
    logs = ar.mid(logs - logs[0])
    laps = np.round(FLOAT64.number(ar.imag(logs)) / math.tau)
    logs = logs - ar.complex(ar.number(0), ar.number(laps) * (2 * ar.pi))
    rough = FLOAT64.number(logs)
    if not order or not np.abs(rough).max() < 2:
        return _Ring(center, radius, center, ar.number(1), rough)
    k = np.arange(1, _RING // 2 + 1)
    sums = ar.fft(logs)[-k] * -k / _RING
    shift = sums[0] / order
    misfit = ar.abs(sums - np.cumprod(np.full(len(k), shift)) * order).max()
    return _Ring(center, radius, ar.mid(center + shift * radius), max(misfit, ar.abs(shift**_RING)), rough)


def explains(seen: Census, roots: list[Root], ar: Arithmetic) -> bool:
    """Whether some roots account for all the sums of a region."""
    sums, doubt = _sums(seen, roots, ar)
    return bool(np.all(ar.abs(seen.moments - sums) <= doubt))


def _sums(seen: Census, roots: list[Root], ar: Arithmetic) -> tuple[Array, Array]:
    """What some roots add to a region's sums, and by how much errors may part the two."""
    if not roots:
        return 0, 2 * seen.error
    z, error = (np.array([root[field] for root in roots]) for field in (0, 2))
    weights = np.array([root.order * seen.winding(seen.local(root.location)) for root in roots])
    values, slopes = basis((z - seen.center) / seen.size, len(seen.moments) - 1, seen.probe, ar)
    blur = (error + ar.abs(z) * ar.eps) * np.abs(weights) / seen.size
    return ar.mid(values @ weights), ar.mid(2 * seen.error + ar.abs(slopes) @ blur)


def _clusters(seen: Census, known: list[Root], ar: Arithmetic) -> Iterator[tuple[complex, int, float]]:
    """The place, order and radius of discs that explain the other sums, if a few with whole orders do."""
    sums, doubt = _sums(seen, known, ar)
    sums = ar.mid(seen.moments - sums)
    sums, scale, half = sums[:MOMENTS], ar.abs(sums).max(), np.arange(MOMENTS // 2)
    sums, noise = FLOAT64.number(sums / scale) + 0j, max(float(doubt.max() / scale), 1e-15)
    left, values, right = np.linalg.svd(sums[half[:, None] + half])
    rank = np.count_nonzero(values > noise)
    if not 0 < rank < len(half):
        return
    pencil = left[:, :rank].conj().T @ sums[half[:, None] + half + 1] @ right[:rank].conj().T
    u = np.linalg.eigvals(pencil / values[:rank, None])
    u = u[np.abs(u) < 1.1]
    weights = np.linalg.lstsq(u ** np.arange(MOMENTS)[:, None], sums)[0]
    orders, discs = weights * float(scale), []
    free = np.abs(weights) > noise
    for i in np.argsort(-np.abs(weights)):
        if free[i] and (winding := seen.winding(u[i])):
            radius = min(ZOOM, seen.clearance(u[i]) / 2)
            near = free & (np.abs(u - u[i]) < radius / 2)
            free, order = free & ~near, orders[near].sum() / winding
            if abs(order - round(order.real)) > 0.01:
                return
            apart = np.abs(u - u[i])[~near & (np.abs(weights) > noise)].min(initial=1)
            discs.append((u[i], round(order.real), min(radius, apart / 2)))
    yield from discs
