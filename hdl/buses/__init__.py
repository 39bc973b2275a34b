"""The ports around a core."""
