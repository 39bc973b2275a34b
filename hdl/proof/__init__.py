"""Proves exported combinational Verilog equal to its network, for every input."""
