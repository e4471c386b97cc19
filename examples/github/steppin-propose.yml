# Copy to .github/workflows/, and put OWNER and TAG as in steppin.yml. Make an environment named
# steppin that only the default branch may use, and keep the two secrets in it.
name: steppin propose

on:
  schedule:
    - cron: "7,22,37,52 * * * *" # GitHub is most often late on the hour.
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: steppin-propose

jobs:
  propose:
    runs-on: ubuntu-latest # Or a runner that can reach your clusters.
    timeout-minutes: 15
    environment: steppin
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/steppin@TAG
        with:
          command: propose
          # Not the default token: a pull request that it opens starts no workflow.
          token: ${{ secrets.STEPPIN_FORGE_TOKEN }}
          kubeconfig: ${{ secrets.STEPPIN_KUBECONFIG }}
