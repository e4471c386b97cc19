# Copy to .github/workflows/ of the repository that holds your manifests. For OWNER and TAG, put
# where your copy of steppin is, and a tag or commit of it.
name: steppin

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: steppin-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest # Has helm and kustomize.
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The history is what tells a revert from a release.
          persist-credentials: false
      # No kubeconfig: whoever can push a branch can read this workflow's secrets.
      - uses: OWNER/steppin@TAG
