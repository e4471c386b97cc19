"""One module for each command, listed in `main`.

Each imports what it needs when it runs, to start quickly. `options` has what several take, and
`report` draws what they print. `views` reads the releases that `status`, `wait` and `demo` show,
and `live` reads those of a repository's targets, in all their clusters.
"""
