"""The `policy` of steppin.yaml: its rules, its waves, and their judgement.

To add a rule, give it a field in `rules` and a function in `rule_checks`. Call that from `review`,
which judges a change for `plan`. `rulebook` gathers the facts that need the history or a cluster,
and says what `propose` waits for. `waves` says which rules, stops and wave a target has.
`validation` finds rules that cannot do what they say.
"""
