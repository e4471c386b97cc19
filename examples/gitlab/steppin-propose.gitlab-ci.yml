# Make this the .gitlab-ci.yml of a project of its own. A schedule runs every job that does not rule
# it out, so beside your manifests it would run your deploy jobs again.
# Add a pipeline schedule there, and set these CI/CD variables.
#   STEPPIN_IMAGE        built from examples/propose/Dockerfile
#   STEPPIN_REPOSITORY   the HTTPS address of the project that holds your manifests
#   STEPPIN_FORGE_TOKEN  masked and protected: an access token of that project, with the role Developer
#   STEPPIN_KUBECONFIG   protected, of the type File
steppin-propose:
  rules:
    - if: $STEPPIN_REPOSITORY && $CI_PIPELINE_SOURCE == "schedule"
  resource_group: steppin-propose
  image: $STEPPIN_IMAGE
  timeout: 15m
  variables:
    GIT_STRATEGY: none
  script:
    - cd "$(mktemp -d)"
    # The helper reads the token from the environment, so it is in no URL or argument.
    - helper='!f() { echo username=oauth2; printf password=; printenv STEPPIN_FORGE_TOKEN; }; f'
    - authority=${STEPPIN_FORGE_CA_FILE:-$CI_SERVER_TLS_CA_FILE}
    - >-
      git -c credential.helper= -c "credential.$STEPPIN_REPOSITORY.helper=$helper"
      ${authority:+-c "http.sslCAInfo=$authority"} clone --quiet --no-checkout "$STEPPIN_REPOSITORY" .
    - KUBECONFIG=${STEPPIN_KUBECONFIG:-$KUBECONFIG} steppin propose
