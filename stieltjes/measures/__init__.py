"""Spectral measures, and the routes by which functions are integrated against them."""
