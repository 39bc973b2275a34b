"""From a network to a board's bitstream.

`catalog` finds the board, `clock` sets its PLL, `fit` chooses the core, `project` writes the
sources around the board's pins, and `stages` runs the tools. `building` does these in turn.
"""
