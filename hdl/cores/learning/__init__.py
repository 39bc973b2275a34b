"""A core that learns the Hebbian weights on the chip. docs/learning-core.md describes it."""
