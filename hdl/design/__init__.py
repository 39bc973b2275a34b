"""A core behind a bus, and what is done with one: export and measurement."""
