"""Finds what Argo CD and Flux deploy from a repository, by reading their own objects.

`application`, `applicationset` and `flux` turn each object into deployers, whose `entries` have one
form. `catalog` starts at the outermost objects and follows what they deploy. `excerpts` picks
one deployer out of a file that many share.
"""
