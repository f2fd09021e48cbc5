"""What a numerical analyst would write without us, in NumPy or in arrays of FLINT's numbers.

Nothing here checks its input or its function. SciPy's parts and FLINT load only when they are used, so a
script that imports this starts as fast as one written for its job alone.
"""

import math
from functools import cached_property
from importlib import import_module
from operator import attrgetter, methodcaller

import numpy as np


def flint():
    return import_module("flint")


def number(x, digits):
    if not digits or np.asarray(x).dtype == object:
        return x
    return np.frompyfunc(flint().acb if np.iscomplexobj(x) else flint().arb, 1, 1)(x)


def either(of_floats, of_balls):
    of_balls = np.frompyfunc(of_balls, 1, 1)
    return lambda x: of_balls(x) if np.asarray(x).dtype == object else of_floats(x)


real, imag = either(np.real, attrgetter("real")), either(np.imag, attrgetter("imag"))
atan, angle = either(np.arctan, methodcaller("atan")), either(np.angle, lambda z: z.mid().arg())
erfc, mid = either(np.vectorize(math.erfc), methodcaller("erfc")), either(np.asarray, methodcaller("mid"))
lifted = either(lambda x: x + 0j, lambda x: flint().acb(x))


def pi(digits):
    return flint().arb.pi() if digits else math.pi


def rough(x):
    return np.asarray(x).astype(complex)


def settled(change, x, digits):
    """Whether a method that doubles its digits at each step has just made its last one."""
    return np.all(abs(rough(change)) <= 10.0 ** -((digits or 12) / 2 + 1) * abs(rough(x)))


def trapezoid(f, digits, *, even=False):
    """The mean of f(θ) over a period, doubling the nodes until it settles. An even f needs half of them."""
    n, period = 8, pi(digits) * (1 if even else 2)
    values = f(np.arange(n + even) * (period / n))
    total = values.sum(axis=-1) - (even and (values[..., 0] + values[..., -1]) / 2)
    while True:
        more = f(np.arange(1, 2 * n, 2) * (period / (2 * n))).sum(axis=-1)
        change, total, n = more - total, total + more, 2 * n
        if settled(change, total, digits) or n > 20_000:
            return total / n


def circle(f, radius, digits):
    """∮ f dz/2πi round 0."""
    return trapezoid(lambda theta: f(z := np.exp(lifted(theta) * 1j) * radius) * z, digits)


def round_spectrum(h, top, gap, digits):
    """−∮ h dz/2πi round [0, top] for h singular left of −gap, on an ellipse in log(z + gap)."""
    half = math.log1p(top / gap) / 2
    lift = 0.5j * math.asinh(math.pi / half)

    def integrand(theta):
        z = np.exp((1 - np.cos(theta := lifted(theta) + lift)) * half) * gap
        return imag(h(z - gap) * z * np.sin(theta)) * half

    return trapezoid(integrand, digits, even=True)


def on_band(f, lo, hi, digits):
    """∫ f(x)·√((x − lo)(hi − x)) dx/2π for lo > 0, with a cosine substitution in log x."""
    half = np.log(hi / lo) / 2

    def integrand(theta):
        rise = np.sin(theta / 2) ** 2 * (2 * half)
        above = np.expm1(rise) * lo
        root = np.sqrt(abs(mid(above * np.expm1(2 * half - rise) * (x := above + lo))))
        return f(x) * (root * x * np.sin(theta))

    return trapezoid(integrand, digits, even=True) * (half / 2)


def by_flint(f, a, b, digits):
    """FLINT's integrator, for a meromorphic f."""
    return flint().acb.integral(
        lambda x, _: f(x), a, b, rel_tol=(goal := flint().arb(10) ** -digits), abs_tol=goal / 1e20
    )


def newton(step, x, digits):
    """x less step(x), until it settles."""
    x = number(x, digits)
    for _ in range(50):
        x = mid(x - (change := step(x)))
        if settled(change, x, digits):
            break
    return x


def polished(residual, inverse, x, digits):
    """Roots in float64 carried to many digits, with the float64 inverses of their Jacobians."""
    x = number(x, digits)
    for _ in range(10 if digits else 0):
        change = (inverse @ rough(residual(x))[..., None])[..., 0]
        x = mid(x - (change if np.iscomplexobj(inverse) else change.real))
        if np.all(abs(change) < 10.0 ** (8 - digits) * abs(rough(x))):
            break
    return x


def root(residual, x, digits):
    """A root of a real system. `residual` takes the digits too."""
    optimize = import_module("scipy.optimize")
    x = optimize.root(residual, x, (None,), tol=1e-13).x
    if not digits:
        return x
    inverse = np.linalg.inv(optimize.approx_fprime(x, residual, 1e-8 * abs(x), None))
    return polished(lambda x: residual(x, digits), inverse, x, digits)


def quantiles(cdf_and_pdf, q, grid, digits):
    """Newton's method inside brackets from a grid, first in float64."""

    def step(x, digits=digits):
        cdf, pdf = cdf_and_pdf(x, digits)
        return (cdf - q) / pdf

    levels = np.maximum.accumulate(cdf_and_pdf(grid, None)[0])
    x, (lo, hi) = np.interp(q, levels, grid), grid[np.searchsorted(levels, q) - [[1], [0]]]
    while not settled(change := step(x, None), x / 100, None):
        lo, hi, x = np.where(change < 0, x, lo), np.where(change > 0, x, hi), x - change
        x = np.where((lo <= x) & (x <= hi), x, (lo + hi) / 2)
    return newton(step, x - change, digits) if digits else x - change


class Band:
    """Marčenko–Pastur in closed form, or with s the law whose transform is m/(1 + (s + c)m)."""

    def __init__(self, c, digits, s=None):
        self.c, self.s, self.digits = number(c, digits), s and number(s, digits), digits
        self.lo, self.hi = (1 - self.c**0.5) ** 2, (1 + self.c**0.5) ** 2
        if s:
            self.atom = (1 + self.c + s + self.c / s, max(1 - self.c / self.s**2, 0))
        else:
            self.atom = (0, max(1 - 1 / self.c, 0))

    def divisor(self, x):
        """The density is √((x − lo)(hi − x))/2π over this."""
        return (self.atom[0] - x) * self.s if self.s else x * self.c

    def stieltjes(self, z):
        z = number(z, self.digits)
        m = 2 / ((1 - self.c) - z - np.sqrt(z - self.lo) * np.sqrt(z - self.hi))
        return m / (1 + m * (self.s + self.c)) if self.s else m

    def pdf(self, x):
        x = number(x, self.digits)
        return np.sqrt((x - self.lo) * (self.hi - x)) / self.divisor(x) / (2 * pi(self.digits))

    def cdf(self, x):
        x, left, right = number(x, self.digits), self.divisor(self.lo), self.divisor(self.hi)
        tangent, a, b = np.sqrt((x - self.lo) / (self.hi - x)), (right + left) / 2, (right - left) / 2
        angles = atan(tangent) * a - atan(tangent * (right / left) ** 0.5) * (left * right) ** 0.5
        bulk = (tangent / (1 + tangent * tangent) + angles / b) * (4 * self.c / (pi(self.digits) * b))
        return bulk if self.s else bulk + self.atom[1]

    def ppf(self, q):
        bands = {None: Band(float(self.c), None, self.s and float(self.s)), self.digits: self}
        lo, hi = bands[None].lo, bands[None].hi
        grid = lo + (hi - lo) * np.sin(np.linspace(0.001, 1.57079, 200)) ** 2
        return quantiles(lambda x, digits: (bands[digits].cdf(x), bands[digits].pdf(x)), q, grid, self.digits)

    def support(self):
        return [(self.lo, self.hi)]

    def atoms(self):
        return [self.atom] if self.atom[1] > 0 else []

    def functional(self, f):
        if self.s:  # The spike is too near the bulk for a sum along it.
            return round_spectrum(lambda z: f(z) * self.stieltjes(z), float(self.atom[0]), 1, self.digits)
        bulk = on_band(lambda x: f(x) / self.divisor(x), self.lo, self.hi, self.digits)
        return bulk + sum(f(number(np.array([x]), self.digits))[..., 0] * mass for x, mass in self.atoms())


class Classes:
    """Equally large classes with diagonal covariances, and means ±mu if it is given."""

    def __init__(self, covariances, c, digits, mu=None):
        self.C, self.c, self.digits, self.mu = number(covariances, digits), c, digits, mu
        self.k, self.p = covariances.shape[:2]
        self.floats = type(self)(covariances, c, None, mu) if digits else self

    def inverse(self, g, z):
        return 1 / ((1 / ((1 + g) * self.k)) @ self.C - z[:, None])

    def traces(self, Q):
        return Q @ self.C.T * self.c / self.p

    @cached_property
    def products(self):
        return (self.C * self.C[:, None]).reshape(-1, self.p).T

    def squares(self, Q):
        return ((Q * Q) @ self.products).reshape(-1, self.k, self.k)

    def diagonal(self, Q):
        return Q

    eigenvalues = diagonal

    def jacobian(self, g, Q):
        return np.eye(self.k) - self.squares(Q) * self.c / ((1 + g[:, None]) ** 2 * (self.k * self.p))

    def converge(self, g, z, tolerance):
        """Newton's method, with a plain step wherever it would leave the upper half-plane."""
        active = np.arange(len(z))
        for _ in range(200):
            if not len(active):
                break
            old, Q = g[active], self.inverse(g[active], z[active])
            plain = self.traces(Q)
            new = old - np.linalg.solve(self.jacobian(old, Q), (old - plain)[..., None])[..., 0]
            astray = (new.imag < 0).any(axis=1) & (z[active].imag > 0)
            g[active] = np.where(astray[:, None], plain, new)
            active = active[(abs(new - old) > tolerance * abs(1 + new)).any(axis=1)]
        return g

    def solve(self, z):
        """g and Q̄. Points near the axis are approached from above."""
        floats, near = self.floats, rough(z)
        g = floats.traces(floats.inverse(np.zeros((len(z), self.k)), near + 1j * abs(near)))
        for height in (0.3, 0.02, 1e-3):
            low = near.imag < height * abs(near) / 3
            g[low] = floats.converge(g[low], (near + 1j * height * abs(near))[low], 0.03)
        g, z = floats.converge(g, near, 1e-7), number(lifted(z), self.digits)
        g = np.where((near.imag == 0)[:, None] & (abs(g.imag) < 1e-11 * abs(g)), g.real, g)
        if self.digits:
            inverse = np.linalg.inv(floats.jacobian(g, floats.inverse(g, near)))
            g = polished(lambda g: g - self.traces(self.inverse(g, z)), inverse, g, self.digits)
        return g, self.inverse(g, z)

    def fixed_point(self, z):
        return self.solve(z)[0].T

    def stieltjes(self, z, weights=1):
        return (self.diagonal(self.solve(z)[1]) * weights).sum(axis=1) / self.p

    def resolvent(self, z, a):
        (g, Q), a = self.solve(z), number(a, self.digits)
        if self.mu is None:
            return Q @ (a * a)
        mu = number(self.mu, self.digits)
        return Q @ (a * a) - (Q @ (a * mu)) ** 2 / (self.k / (1 / (1 + g)).sum(axis=1) + Q @ (mu * mu))

    def pdf(self, x):
        return abs(imag(self.stieltjes(x))) / pi(self.digits)

    def cdf_and_pdf(self, x):
        """The distribution function is the imaginary part of the log-determinant, which has a closed form."""
        g, Q = self.solve(x)
        classes = (abs(angle(1 + g)) - abs(imag(1 / (1 + g)))).sum(axis=1) / self.k / self.c
        Q = self.eigenvalues(Q)
        cdf, pdf = abs(angle(Q)).sum(axis=1) / self.p - classes, abs(imag(Q.sum(axis=1))) / self.p
        return cdf / pi(self.digits), pdf / pi(self.digits)

    def cdf(self, x):
        return self.cdf_and_pdf(x)[0]

    def top(self):
        return abs(self.floats.C).reshape(self.k, self.p, -1).sum(axis=2).max() * (1 + self.c**0.5) ** 2

    def grid(self):
        return np.geomspace(self.floats.C.min() * (1 - self.c**0.5) ** 2, self.top(), 100)

    def ppf(self, q):
        def both(x, digits):
            return (self if digits else self.floats).cdf_and_pdf(x)

        return quantiles(both, q, self.grid(), self.digits)

    def functional(self, f, transform=None):
        """For an f that is analytic right of −1."""
        top = self.top() if self.mu is None else (self.top() ** 0.5 + np.linalg.norm(self.mu)) ** 2
        return round_spectrum(lambda z: f(z) * (transform or self.stieltjes)(z), top, 1, self.digits)

    def real_point(self, condition, x):
        """The x near a given one where the fixed point is real and condition(classes, g, Q̄) is 0."""

        def residual(unknowns, digits):
            classes, g = self if digits else self.floats, unknowns[None, :-1]
            Q = classes.inverse(g, unknowns[-1:])
            return np.append(g - classes.traces(Q), condition(classes, g, Q))

        return root(residual, np.append(self.floats.solve(np.array([x]))[0].real, x), self.digits)[-1]

    def support(self):
        """An edge is where the Jacobian is singular. A scan of the density says where to look."""

        def singular(classes, g, Q):
            J = classes.jacobian(g, Q)[0]
            return flint().arb_mat(J.tolist()).det() if classes.digits else np.linalg.det(J)

        x = self.grid()
        inside = self.floats.pdf(x) * x > 1e-8
        outside = [x[i + inside[i]] for i in np.flatnonzero(np.diff(inside))]
        return np.reshape([self.real_point(singular, x) for x in outside], (-1, 2))

    def atoms(self):
        return [(0, 1 - 1 / number(self.c, self.digits))] if self.c > 1 else []

    def spikes(self):
        def singular(classes, g, Q):
            return classes.k / (1 / (1 + g)).sum() + Q @ number(self.mu, classes.digits) ** 2

        if self.mu is None:
            return []
        return [self.real_point(singular, self.mu @ self.mu + self.floats.C.mean() * (1 + self.c))]


class Population(Classes):
    """One class."""

    def support(self):
        """Silverstein and Choi: the edges are the stationary values of u·(1 + c·mean(t/(u − t)))."""
        optimize, t, c, p = import_module("scipy.optimize"), self.floats.C[0], self.c, self.p

        def excess(u):
            return c / p * ((t / (u - t)) ** 2).sum() - 1

        reach, tiny = t * (c / p) ** 0.5 / 2, np.finfo(float).tiny
        brackets = [(-t[-1] * c, t[0] - reach[0])]
        # The two nearest terms alone close most gaps.
        for i in np.flatnonzero(c / p * (t[1:] ** (2 / 3) + t[:-1] ** (2 / 3)) ** 3 < np.diff(t) ** 2):
            if (least := optimize.minimize_scalar(excess, bounds=t[i : i + 2], options={"xatol": 0})).fun < 0:
                brackets += [(t[i] + reach[i], least.x), (least.x, t[i + 1] - reach[i + 1])]
        brackets.append((t[-1] + reach[-1], t[-1] * (2 + c)))
        u, t = np.array([[optimize.brentq(excess, *ends, xtol=tiny)] for ends in brackets]), self.C[0]
        if self.digits:
            u = number(u, self.digits)
            terms = (t / (u - t)) ** 2
            u = u + ((terms.sum(axis=1) * c - p) / ((terms / (u - t)).sum(axis=1) * (2 * c)))[:, None]
        return (u[:, 0] * (1 + (t / (u - t)).sum(axis=1) * c / p)).reshape(-1, 2)


class DenseClasses(Classes):
    """Covariances that do not commute."""

    def inverse(self, g, z):
        matrices = np.tensordot(1 / ((1 + g) * self.k), self.C, 1) - z[:, None, None] * np.eye(self.p)
        if not self.digits:
            return np.linalg.inv(matrices)
        matrix = flint().acb_mat if isinstance(z[0], flint().acb) else flint().arb_mat
        one = matrix(np.eye(self.p).tolist())
        return np.array([matrix(x.tolist()).solve(one, algorithm="approx").tolist() for x in matrices])

    def traces(self, Q):
        return np.tensordot(Q, self.C, ([1, 2], [1, 2])) * self.c / self.p

    def squares(self, Q):
        products = self.C @ Q[:, None]
        return products.reshape(len(Q), self.k, -1) @ products.mT.reshape(len(Q), self.k, -1).mT

    def diagonal(self, Q):
        return np.diagonal(Q, axis1=1, axis2=2)

    def resolvent(self, z, a):
        return self.solve(z)[1] @ a @ a

    def grid(self):
        return np.geomspace(np.linalg.eigvalsh(self.floats.C).min() * (1 - self.c**0.5) ** 2, self.top(), 60)

    def eigenvalues(self, Q):
        if self.digits:
            return np.array([flint().acb_mat(x.tolist()).eig(algorithm="approx") for x in Q])
        return np.linalg.eigvals(Q)


def flow(x, t, rate):
    """The decay and the gain at positive eigenvalues x."""
    change = np.expm1(t * (x * -rate))
    return 1 + change, -change / x


def ridge_path(x, t, rate):
    decay = 1 / (1 + t * (x * rate))
    return decay, decay * t * rate


def descent(x, t, rate, momentum=0, nesterov=False):
    """The same after t steps, from the two roots of the recurrence."""
    shrink, t = 1 - x * rate, t.astype(int)
    if momentum:
        product = momentum * (shrink if nesterov else 1)
        half = (shrink + product) / 2
        spread = np.sqrt(lifted(half * half - product))
        share = (shrink - half) / spread
        decay = real((1 + share) * (half + spread) ** t + (1 - share) * (half - spread) ** t) / 2
    else:
        decay = shrink**t
    return decay, (1 - decay) / x


class Isotropic:
    """The mean E and variance V of the test score. `filters` takes eigenvalues and times."""

    def __init__(self, c, s, sigma2, filters, digits):
        self.band, self.sigma2, self.filters, self.digits = Band(c, digits, s), sigma2, filters, digits
        self.c, self.s, self.spike = self.band.c, self.band.s, self.band.atom[0]
        self.boost = (self.s + self.c) / self.s

    def terms(self, x, t, nu, mp):
        decay, gain = self.filters(x, t)
        return gain * nu, gain * gain * (nu * self.boost) + decay * decay * (mp * self.sigma2)

    def atoms(self, t):
        mean, variance = self.terms(self.spike, t, self.band.atom[1] * self.s, 0)
        return np.array([mean, variance + self.sigma2 * max(1 - 1 / self.c, 0)])

    def by_trapezoid(self, t):
        def integrand(x):
            return np.array(self.terms(x, t[:, None], 1 / (self.spike - x), 1 / (x * self.c)))

        return on_band(integrand, self.band.lo, self.band.hi, self.digits) + self.atoms(t)

    def at_angle(self, sine, cosine, t):
        """The integrands over θ in [0, π], given sin(θ/2) and cos(θ/2)."""
        width, gap = self.band.hi - self.band.lo, (self.s - self.c**0.5) ** 2 / self.s
        x, weight = self.band.lo + width * sine**2, (width * sine * cosine) ** 2 / (2 * pi(self.digits))
        return self.terms(x, t, weight / (gap + width * cosine**2), weight / (x * self.c))

    def by_quad_vec(self, t):
        def integrand(theta):
            return np.array(self.at_angle(math.sin(theta / 2), math.cos(theta / 2), t))

        quad_vec = import_module("scipy.integrate").quad_vec
        return quad_vec(integrand, 0, math.pi, epsabs=0, epsrel=1e-12, norm="max")[0] + self.atoms(t)

    def by_flint(self, t):
        def both(t):
            def integrand(theta):
                mean, variance = self.at_angle(*(theta / 2).sin_cos(), t)
                return mean + 1j * variance

            return by_flint(integrand, 0, pi(self.digits), self.digits)

        bulk = np.array([both(x) for x in t.tolist()])
        return np.array([real(bulk), imag(bulk)]) + self.atoms(t)

    def test_error(self, t):
        mean, variance = self.by_trapezoid(t)
        return erfc(mean / np.sqrt(2 * variance)) / 2

    def best_time(self):
        """Newton's method on V/E² in log t, with central differences, from the best of a coarse grid."""
        h, grid = 10.0 ** -(self.digits / 2 if self.digits else 5), np.geomspace(0.01, 100, 41)
        floats = Isotropic(float(self.c), float(self.s), self.sigma2, self.filters, None)

        def step(t):
            finer = Isotropic(float(self.c), float(self.s), self.sigma2, self.filters, self.digits)
            mean, variance = finer.by_trapezoid(t + t * np.array([-h, 0, h]))
            before, now, after = variance / mean**2
            return t * h * (after - before) / (2 * (after + before - 2 * now))

        if not self.digits:
            return newton(step, grid[[floats.test_error(grid).argmin()]], None)[0]
        with flint().ctx.workdps(self.digits * 8 // 5):  # The differences cancel half as many again.
            return newton(step, np.array([floats.best_time()]), self.digits)[0]
