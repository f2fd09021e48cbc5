"""Errors at fixed nodes, digits and paths."""
