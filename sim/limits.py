"""The largest network that threshnet accepts. docs/formats.md lists these for users."""

MAX_INPUTS = 1 << 20
MAX_UNITS = 1 << 20
MAX_LAYERS = 1 << 10
MAX_WEIGHTS = 1 << 28
MAX_MAP_VALUES = 1 << 22  # In a padded image, and in a convolution's fields before pooling.
MAX_PRODUCTS = 1 << 31  # Of one layer, for one input.
MAX_INPUT_BITS = 16
MAX_STEPS = 1 << 23  # The levels of all quantisers that are given as equal steps.
MAX_REACH = (1 << 30) - 1  # So that a field less a threshold fits 32 bits.
MAX_SCALE = (1 << 31) - 1
MAX_BIAS = (1 << 53) - 1
MAX_SEED = (1 << 64) - 1
MAX_CLASSES = 1 << 12
