# steppin with git, helm and kustomize, for `propose --watch` and for GitLab CI.
# STEPPIN is the image that you built from the Dockerfile at the root.
ARG STEPPIN=steppin
# Name the version that deploys, so that both render alike.
ARG RENDERERS=quay.io/argoproj/argocd:v3.5.1

FROM ${RENDERERS} AS renderers

FROM ${STEPPIN}
USER 0
# A GitLab runner clones as another user than the job's, which Git would refuse.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory '*'
COPY --from=renderers /usr/local/bin/helm /usr/local/bin/kustomize /usr/local/bin/
# Helm keeps a cache under it.
ENV HOME=/tmp
USER 65532:65532
# GitLab CI starts a shell.
ENTRYPOINT []
CMD ["steppin", "--help"]
