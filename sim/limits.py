"""The largest network that threshnet accepts. docs/formats.md lists these for users."""

MAX_INPUTS = 1 << 20
MAX_UNITS = 1 << 20
MAX_LAYERS = 1 << 10
MAX_WEIGHTS = 1 << 28
MAX_SEED = (1 << 64) - 1
MAX_CLASSES = 1 << 12
