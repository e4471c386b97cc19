"""The `policy` of steppin.yaml: its rules, its waves, and their judgement.

To add a rule, give it a field in `rules` and a verdict in `rulings`, and apply that in `review`,
which is what `plan` asks. `rulebook` gathers the facts that need the history or a cluster, and says
what `propose` waits for. `validation` finds rules that cannot do what they say.
"""
