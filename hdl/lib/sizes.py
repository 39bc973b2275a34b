"""Arithmetic on sizes, which are whole numbers."""


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def round_up(number: int, unit: int) -> int:
    return number + -number % unit


def index_bits(count: int) -> int:
    """The width of a number below `count`. It is never 0, which Verilog cannot declare."""
    return max(1, (count - 1).bit_length())
