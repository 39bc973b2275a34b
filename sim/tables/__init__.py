"""Users' tables: reading their cells, and turning columns into input bits."""
