"""What does a contour enclose, when the data come from two classes N(±μ, I)?

The spectrum of S is a Marčenko–Pastur bulk and one spike. The integral for μᵀexp(−S)μ round both breaks into
a part from the bulk and a residue at the spike. Run with a file name to save the picture.
"""

import sys

import numpy as np

from contour import Ellipse
from stieltjes import Mixture, functional
from stieltjes.plots import plot_density


def main(picture=None, p=500, n=5000):
    mu = np.eye(p)[0]
    law = Mixture([1, 1], [n // 2, n // 2], means=[-mu, mu])
    ((lo, hi),), (spike,) = law.support(), law.spikes()
    path, gap = Ellipse((lo + spike) / 2, (spike - lo) / 2 + 0.15, 0.25), (hi + spike) / 2

    values, vectors = np.linalg.eigh(law.sample(rng=0))
    terms = np.exp(-values) * (mu @ vectors) ** 2
    parts = {
        name: (functional(lambda z: np.exp(-z), law, mu, mu, **where).value, sampled.sum())
        for name, where, sampled in [
            ("bulk", {"over": (lo / 2, gap)}, terms[:-1]),
            ("spike", {"over": (gap, 2 * spike)}, terms[-1:]),
            ("contour", {"path": path}, terms),
        ]
    }
    for name, (predicted, sampled) in parts.items():
        print(f"{name:8} predicted {predicted:.6f}, sampled {sampled:.6f}")

    if picture:
        ax = plot_density(law, values)
        z = np.append(nodes := path.rule(200)[0], nodes[0])
        ax.plot(z.real, z.imag, color="black", linewidth=1, label=r"contour $\Gamma$")
        ax.set(ylim=(-0.3, None), ylabel=r"density, and $\mathrm{Im}\,z$")
        ax.legend(frameon=False, fontsize="small")
        ax.figure.savefig(picture, dpi=200)
    return parts


if __name__ == "__main__":
    main(*sys.argv[1:2])
