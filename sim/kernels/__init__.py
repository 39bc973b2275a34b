"""Compiled loops over packed bits. Importing this package itself loads no numba."""
