"""`train --board`: choosing a network's size and encoding for a board."""
