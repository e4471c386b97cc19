"""Manifests in files and Git. Reaches no cluster.

Each room uses only those before it. `yaml` parses, `git` gives the files, and `forge` has the pull
requests. `render` runs Helm and Kustomize, `config` reads steppin.yaml, `sources` turns a folder
into objects, `deployers` reads Argo CD's and Flux's, and `targets` finds each Rollout. `release`
says what a change does to one, `history` which versions it has had, and `policy` whether it may go
on. `check`, `plan`, `edit` and `propose` are the commands' workflows.
"""
