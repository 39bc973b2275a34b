"""The Amaranth components."""
