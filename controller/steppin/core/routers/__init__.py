"""The objects that really route a release's traffic, as against Argo's account of them.

`table` has all that differs between routers, `kinds` reads their objects, and `reading` says what
those do with the traffic.
"""
