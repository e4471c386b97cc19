"""What going from one version of the manifests to another does to each release.

`planner` drives it. `configs` and `pairing` find the Rollouts that differ. For each, the `timeline`
of commits (which `tags` can spare) and its `approvals` give the `assumed` state of the cluster,
unless `live` knows better. From that come the `change`, its `risks` and its `wording`. `stale` and
`unrendered` add the findings that take more reading.

Unless its `direction` is a way out, `review` then holds a change against the cluster and the
`policy`, whose facts the `rulebook` gathers.
"""
