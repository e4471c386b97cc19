"""From a folder, or one Application's settings, to the Kubernetes objects that it gives.

A `source` is what one Application syncs, and `layout` finds those that no deployer names.
`rendering` runs its renderer with Argo CD's `overrides`, and `manifests` parses the result.
"""
