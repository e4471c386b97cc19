# Include this from the .gitlab-ci.yml of the project that holds your manifests, and set these CI/CD
# variables. CI_JOB_TOKEN cannot comment, so the token is an access token.
#   STEPPIN_IMAGE        built from examples/propose/Dockerfile
#   STEPPIN_FORGE_TOKEN  masked, with the role Reporter, since every branch can read it
steppin-plan:
  # GitLab starts no pipeline for this stage alone, so the job only joins those that you have. One
  # with nothing else in it could be the pipeline that "Pipelines must succeed" goes by.
  # In a project that has no other job, make it `test`.
  stage: .post
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH || $CI_COMMIT_REF_PROTECTED == "true"
      when: never
    - if: $CI_COMMIT_BRANCH
  image: $STEPPIN_IMAGE
  timeout: 15m
  inherit:
    default: [tags] # Not a before_script that is written for another image.
  variables:
    GIT_DEPTH: "0" # The history is what tells a revert from a release.
  script:
    # A merged result or a train names its base commit. It goes under the branch's name, which
    # says which Applications follow it.
    - branch=${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}
    - git update-ref "refs/remotes/base/$branch" "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-origin/$branch}"
    # A fork has no token, and gets the plan in the log.
    - steppin plan --base "refs/remotes/base/$branch" --head HEAD ${STEPPIN_FORGE_TOKEN:+--comment}
