"""The commands, by subject. Each parses, calls and prints, and may return an exit status.

They import `sim` and `hdl` inside the function, so that `--help` loads neither numba nor Amaranth.
"""
