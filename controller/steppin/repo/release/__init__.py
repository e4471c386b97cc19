"""What a change to one Rollout does to its release. Pure.

Start at `change.forecast`. A `rehearsal` puts commits to the controller's own decision. `knowledge`
starts one from the history, or from what the cluster says, which is in `live`. The `direction` and
the `wording` of a change follow from the rehearsals before and after it.
"""
