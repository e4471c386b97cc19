"""Pull requests that open themselves.

`run` makes one pass. `judging` gives each target one of the `verdicts`, those that are due become
`proposals`, and `actions` compares these with the pull requests, each of which lists its `items`.
`following` has the verdicts of the rule `follow`. Each open pull request then gets one of the
`statuses`, with the guards for `strangers`. Last comes `merging`, of those that have `consent`.
"""
