"""A sandbox with real traffic, for a network namespace that has only loopback.

Kubernetes' own controller manager makes the Pods and the EndpointSlices, `node` has each Pod answer
HTTP with its version, and Traefik routes to them. `cluster` starts it all, and `load` asks.
"""
