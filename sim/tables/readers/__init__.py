"""File formats. `formats.open_table` chooses the reader, and each gives a `Table` of cells."""
