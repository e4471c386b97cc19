"""The versions that one target has had.

`changes` finds the commits that bear on it, and `timeline` renders them until it has its answer.
`releases` picks out those that a release in flight is made of.
"""
