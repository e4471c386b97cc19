"""From a tree to its targets: each Rollout, as one deployer sends it to one cluster.

`discovery` finds the sources, `loading` reads them, and `desired` joins each Rollout to its
companion and workload. `selection` and `survey` choose among them. `pairing` matches the two sides
of a change, and `tracking` finds one target again in another commit or after an edit.
`left_out` and `revisions` say where the files here are not all that is deployed.
"""
