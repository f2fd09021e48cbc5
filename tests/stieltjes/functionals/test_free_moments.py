"""Two-point forms of polynomials, against sums over non-crossing partitions."""

import numpy as np

from stieltjes import Mixture, two_point


def test_an_unsymmetric_matrix_between_two_powers_keeps_its_orientation():
    rng, counts = np.random.default_rng(0), np.array([4, 7])
    roots, B, (a, b) = (
        rng.standard_normal((2, 5, 5)),
        rng.standard_normal((5, 5)),
        rng.standard_normal((2, 5)),
    )
    covariances, n = roots @ roots.transpose(0, 2, 1), counts.sum()

    def block(*gaps):
        """Factors of S that share one sample, with these matrices between them."""
        traces = np.prod(
            [np.trace(covariances @ gap, axis1=1, axis2=2) / n for gap in gaps] or [[1, 1]], axis=0
        )
        return np.tensordot(counts / n * traces, covariances, 1)

    one, mean = np.eye(5), block()
    product = (
        mean @ mean @ B @ mean + block(one) @ B @ mean + mean @ block(B) + block(mean @ B) + block(one, B)
    )
    found = two_point(lambda z: z * z, lambda z: z, Mixture(covariances, counts), B, a, b, rtol=1e-9)
    assert abs(found.value - a @ product @ b) <= found.error
