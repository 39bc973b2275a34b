"""The folded core: a few lanes that work through weights held in RAM.

A `scan` says how a layer reads its input, and a `walk` lays that out as loops for given lanes.
`search` picks a `plan` by its `cost`, `image` fills the plan's memories, and `core` builds it.
"""
