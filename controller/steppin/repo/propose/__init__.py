"""Pull requests that open themselves.

`run` makes one pass. `judging` gives each target one of the `verdicts`, those that are due become
`proposals`, and `actions` compares these with the pull requests, each of which lists its `items`.
Last, each open pull request gets one of the `statuses`, with the guards for `strangers`.
"""
