"""The network: its layers, its bits, its file, and what computes it."""
