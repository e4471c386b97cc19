"""Runs Helm and Kustomize on a folder.

All that is peculiar to one renderer is in its own module. To add one, subclass `tool.Tool` in a new
module, and list it in `renderers.Renderer`. It runs its program in a `workspace`, and the `cache`
keeps the result. `mounts` and `remote_charts` give it the files that are not in the tree.
What it says when it fails passes through `secrets`.
"""
