"""The running controller: joins `core` to `kube`.

`manager` starts everything. A change reaches the `caches`, the `reconciler` decides, and the
`writer` carries that out. No rule about releases belongs here. `watch` is the loop of the other
process that keeps running, `propose --watch`.
"""
