"""Users' tables. This package knows encodings, but nothing of networks.

`readers` turns a file into a `Table` of cells, and `cells` and `amounts` say what their texts mean.
`choosing` picks the encoders, `applying` runs them, and `columns` finds the columns that they need.
"""
