"""The files that `export` writes: the core, its testbench and its data sheet."""
