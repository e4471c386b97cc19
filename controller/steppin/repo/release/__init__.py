"""What a change to one Rollout does to its release. Pure.

Start at `forecast`. The earlier commits give the `assumed` state of the cluster, unless `live`
knows better. From that come the `change`, its `direction` and its `wording`.
"""
