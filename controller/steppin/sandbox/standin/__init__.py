"""A small stand-in for the Argo Rollouts controller. It is not Argo, but it behaves like 1.9.

`reconcile.reconcile` is one pass over a Rollout and `experiments.reconcile` one over an
Experiment. Both are pure. `controller` feeds them from its caches and sends their writes.
Nothing here imports `steppin.core`, so that the stand-in stays an independent judge of it.

Argo's hazards are kept on purpose, because steppin exists to cope with them. Not modelled:
Events, Pods, ephemeral metadata, plugins, header routes on an ALB,
weighted experiments, metrics other than `web`, the pruning of old runs,
`workloadRef.scaleDown`, `replicaProgressThreshold`, and most of Argo's validation.
"""
