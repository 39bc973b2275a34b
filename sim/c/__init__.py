"""A network as portable C99."""
