"""Loops over packed bits, compiled by numba. Importing this package itself loads no numba.

runtime/jit.py explains the kinds of compiled function, and runtime/vectors.py their notation. No
kernel checks its arguments, and each call is short, so that Python can handle Ctrl-C between calls.
"""
