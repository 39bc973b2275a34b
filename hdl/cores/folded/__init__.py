"""The folded core: a few lanes that work through weights held in RAM.

`search` picks a `plan` by its `cost`, `image` fills the plan's memories, and `core` builds it.
"""
