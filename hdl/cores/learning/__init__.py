"""A core that learns the Hebbian weights on the chip. docs/hardware.md describes it."""
