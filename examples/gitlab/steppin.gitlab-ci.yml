# Include this from .gitlab-ci.yml, add a pipeline schedule, and set these CI/CD variables.
# CI_JOB_TOKEN can neither comment nor open a merge request, so the tokens are access tokens.
#   STEPPIN_IMAGE          built from examples/cronjob/Dockerfile
#   STEPPIN_FORGE_TOKEN    masked, with the role Reporter, since every branch can read it
#   STEPPIN_PROPOSE_TOKEN  masked and protected, with the role Developer
#   STEPPIN_KUBECONFIG     protected, of the type File
.steppin:
  image: $STEPPIN_IMAGE
  needs: []
  timeout: 15m
  inherit:
    default: [tags] # Not a before_script that is written for another image.
  variables:
    GIT_DEPTH: "0" # The history is what tells a revert from a release.

steppin-check:
  extends: .steppin
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - steppin check .

steppin-plan:
  extends: .steppin
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # A merged result or a train names its base commit. It goes under the branch's name, which
    # says which Applications follow it.
    - branch=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
    - git update-ref "refs/remotes/base/$branch" "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-origin/$branch}"
    # A fork has no token, and gets the plan in the log.
    - steppin plan --base "refs/remotes/base/$branch" --head HEAD ${STEPPIN_FORGE_TOKEN:+--comment}

steppin-propose:
  extends: .steppin
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: steppin-propose
  script:
    - STEPPIN_FORGE_TOKEN=$STEPPIN_PROPOSE_TOKEN KUBECONFIG=${STEPPIN_KUBECONFIG:-$KUBECONFIG} steppin propose
