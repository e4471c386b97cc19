name: steppin
description: Reviews what a pull request does to Argo Rollouts, or proposes their next steps.

inputs:
  command:
    description: >-
      `review` runs `steppin plan`, on pull_request and merge_group.
      `propose` runs `steppin propose`.
    default: review
  token:
    description: >-
      For the comment, or for the branches and pull requests. A pull request that is opened with
      the default token starts no workflow.
    default: ${{ github.token }}
  kubeconfig:
    description: The text of a kubeconfig. With it, `review` plans with `--live`.
    default: ""
  arguments:
    description: More arguments for `plan` or `propose`, one to a line.
    default: ""
  working-directory:
    description: The folder of the checkout to run in.
    default: "."

runs:
  using: composite
  steps:
    - name: Install steppin
      shell: bash
      env:
        # In the environment, so that it also pins the build backend.
        PIP_CONSTRAINT: ${{ github.action_path }}/constraints.txt
        PIP_BUILD_CONSTRAINT: ${{ github.action_path }}/constraints.txt
      # Without -I, a pull request's own venv.py would be the one that runs.
      run: |
        python3 -I -m venv --clear "$RUNNER_TEMP/steppin"
        "$RUNNER_TEMP/steppin/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Run steppin
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        KUBECONFIG_TEXT: ${{ inputs.kubeconfig }}
        STEPPIN_FORGE_TOKEN: ${{ inputs.token }}
        DEFAULT_TOKEN: ${{ inputs.token == github.token }}
        OWN_BRANCH: ${{ github.event.pull_request.head.repo.full_name == github.repository }}
        QUEUE_BRANCH: ${{ github.event.merge_group.base_ref }}
        QUEUE_COMMIT: ${{ github.event.merge_group.base_sha }}
      run: |
        steppin="$RUNNER_TEMP/steppin/bin/steppin"
        arguments=()
        while read -r line; do
          [ -z "$line" ] || arguments+=("$line")
        done <<< "$ARGUMENTS"

        if [ -n "$KUBECONFIG_TEXT" ]; then
          KUBECONFIG=$(mktemp "$RUNNER_TEMP/kubeconfig.XXXXXX")
          export KUBECONFIG
          trap 'rm -f "$KUBECONFIG"' EXIT
          printenv KUBECONFIG_TEXT > "$KUBECONFIG"
          [ "$COMMAND" != review ] || arguments+=(--live)
        fi
        unset KUBECONFIG_TEXT

        case "$COMMAND on $GITHUB_EVENT_NAME" in
          "propose on "*)
            if [ "$DEFAULT_TOKEN" = true ]; then
              echo "::warning::A pull request that is opened with the default token starts no workflow. Give the input token."
            fi
            "$steppin" propose "${arguments[@]}"
            exit
            ;;
          "review on pull_request")
            base="refs/remotes/origin/$GITHUB_BASE_REF"
            # A fork's token cannot comment.
            [ "$OWN_BRANCH" != true ] || arguments+=(--comment)
            ;;
          "review on merge_group")
            # The queue's commit, under the branch's name, which says which Applications follow it.
            base="refs/remotes/queue/${QUEUE_BRANCH#refs/heads/}"
            git update-ref "$base" "$QUEUE_COMMIT"
            ;;
          *)
            # On any other event HEAD is not the change, so an empty plan would pass.
            echo "::error::The command must be propose, or review on pull_request or merge_group."
            exit 2
            ;;
        esac

        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          echo "::error::steppin needs the whole history. Give actions/checkout fetch-depth: 0."
          exit 2
        fi
        # Not `check`: a fault elsewhere in the repository must not keep this change from merging.
        "$steppin" plan --base "$base" --head HEAD -o github "${arguments[@]}"
