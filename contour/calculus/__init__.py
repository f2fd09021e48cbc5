"""Residues, series, zeros, poles and inverse Laplace transforms."""
