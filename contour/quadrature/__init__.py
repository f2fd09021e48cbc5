"""Paths, rules, the refinement loop, and the fitting of a contour to a function."""
