"""The reconciler's one decision: from what is `observed`, the next write and the status.

Start at `phases`. A new reason goes in `reasons`, and is given by the module for that stage of a
release (in `stages`), or by `precedence` if it overrides the stage.
"""
