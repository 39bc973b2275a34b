"""From a core to a board's bitstream.

`catalog` finds the board, and `clock` sets its PLL. `network` offers the cores that `fit` chooses,
each as a `candidate`. A link makes a top of one, `project` writes the sources around the board's
pins, and `stages` runs the tools. `building` does these in turn.
"""
