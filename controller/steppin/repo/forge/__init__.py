"""GitHub, GitLab and Gitea, behind one `interface`.

To add a forge, subclass `client.ForgeClient` in a new module, list it in `connect`, and give
`location` its kind, its hosts, its API path and its token variables.
"""
