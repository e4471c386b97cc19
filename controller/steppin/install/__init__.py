"""The manifests that install steppin, as data.

`objects` is the whole install. `steppin manifests` prints it, and `make generate` makes the
Kustomize base and the chart's generated parts from it.
"""
