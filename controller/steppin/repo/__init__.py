"""Manifests in files and Git. Reaches no cluster.

A pull request passes the rooms in this order: `git` gives its files, `yaml` parses them, `sources`
renders them into Rollouts, `check` judges one version, and `plan` compares two. `edit` uses them
all to write the next one, and `propose` takes that to a `forge`.
"""
