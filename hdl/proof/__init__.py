"""Proves what exported Verilog does, for every input and all traffic on its streams."""
