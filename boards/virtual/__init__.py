"""A simulated board behind a pseudo-terminal."""
