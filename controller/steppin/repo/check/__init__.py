"""What is wrong, or risky, in one version of the manifests. `run` applies every rule.

A new finding gets its code and remedy in `repo.findings`, and its rule in a `*_rules` module.
One that needs two versions to show is a rule in `repo.plan.risks`.
"""
