"""From paths and steppin.yaml to the Rollouts that Git declares.

`discovery` finds each `source`, `manifests` renders and parses it, and `desired` joins each Rollout
to its companion and its workload. `deployers` reads Argo CD's and Flux's own objects, and `config`
reads steppin.yaml. `selection` chooses among the Rollouts, and `waves` orders them by the `rules`.

All that is peculiar to one way to deploy is in its own module: `plain`, `kustomize` or `helm`. To
add a renderer, subclass `tool.Tool` in a new module, and list it in `renderers.Renderer`. `argocd`
reads what Argo CD lays over any of them.
"""
