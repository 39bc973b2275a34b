"""One module a command. Each parses, calls and prints.

They import `sim` and `hdl` inside the function, so that `--help` loads neither numba nor Amaranth.
"""
