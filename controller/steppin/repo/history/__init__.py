"""The versions that one target has had.

`changes` finds the commits that bear on it, and `timeline` renders them until it has its answer.
"""
