"""`steppin doctor`: `facts` gathers, and `checks` judges with no I/O.

A new check is a function from `Facts` to a `Diagnosis`, listed in `checks.judge`.
`in_flight` is the one check of `doctor --uninstall`, and reads for itself.
"""
