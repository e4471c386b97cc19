"""Sets of files, on disk or in a commit, and the ways to merge, save and commit them.

Everything above reads through `tree.Tree`, so a `snapshot`, the result of `merging` and an unsaved
edit look alike. `repository` is the way in, `client` runs git, and `remote` has origin's branches.
Nothing here knows what a Rollout is.
"""
