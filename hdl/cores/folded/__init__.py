"""The folded core: a few lanes that work through weights held in RAM.

A `scan` says how a layer reads its input, and a `walk` lays that out as loops for given lanes.
`search` picks a `plan` by its `cost`, `image` fills the plan's memories, and `core` builds it.

Each of these words for a part of something has one meaning here:

run    The values of a window that lie side by side in the input.
step   What the lanes read of a run in one clock.
group  The rows that the lanes work on together.
word   A group's weights at one address.
slice  The part of a word that one step of integers meets.
slot   Where a unit's threshold and output lie: one for each tap of each stored row.
piece  What is stored in one clock: a beat, or a group's outputs.
line   What a shelf, which is a memory for layers' inputs, holds at one address.
grain  The bits by which reads, writes or padding are aligned.
"""
