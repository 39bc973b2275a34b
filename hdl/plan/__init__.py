"""The arithmetic of unrolled cores, worked out as plain data before any Amaranth is built."""
