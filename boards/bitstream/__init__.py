"""From a core to a board's bitstream.

`catalog` finds the board, and `clock` sets its PLL. `network` offers the cores that `fit` chooses,
and `learning` its one core, each as a `candidate`. `serial_link` or `spi_link` makes a top of one,
`project` writes the sources around the board's pins, `stages` runs the tools, and `programming`
sends the bitstream. `building` does these in turn, and gives a `result`.
"""
