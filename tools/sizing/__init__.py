"""Which network to build to store a number of samples, and how many samples a board stores.

`size` asks each rule in turn. `forecast` guesses the answer, `search` confirms it by trials, `goal`
rules out impossible requests, and `hardware` estimates the cost. `text` words the result.
"""
