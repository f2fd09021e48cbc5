"""The largest training set that a simulation will draw."""

MAX_ENTRIES = 200_000_000
"""The data then take 1.6 GB, and training on them up to five times as much."""


def check_draw(n: int, p: int) -> None:
    """Refuse n samples of dimension p, before they are allocated, if they are too many."""
    if n * p > MAX_ENTRIES:
        raise ValueError(
            f"One run would draw n={n} samples of dimension p={p}, and simulate allows"
            f" {MAX_ENTRIES:.0e} numbers. Lower p and n in proportion, or use predict."
        )
