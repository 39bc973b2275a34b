"""The two papers' experiments, and the reports that set our results beside theirs.

Each paper is a module with a `PAPER`, and is listed in `reproducing.PAPERS`.
"""
