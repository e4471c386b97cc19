"""The workflow of `steppin plan`: what merging a change does to each release.

`planner` drives it. `risks` and `unrendered` add the findings that take two versions to see.
"""
