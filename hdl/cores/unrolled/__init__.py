"""The cores that give every weight its own logic: combinational and pipelined."""
