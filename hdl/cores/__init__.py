"""The cores, each with its plan and its cost. `choice` makes one from a user's options."""
