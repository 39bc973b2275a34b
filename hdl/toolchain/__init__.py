"""Finds and runs Yosys, nextpnr and the bitstream packers."""
