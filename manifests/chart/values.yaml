image:
  # No image is published. Build one from the Dockerfile, push it, and name it here.
  repository: steppin
  # The default is the chart's appVersion. TAG@sha256:DIGEST works too.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Confines the rights and the webhooks to these namespaces. Empty is the whole cluster.
watchNamespaces: []

# The user that Argo Rollouts runs as. `steppin doctor` checks it.
argoIdentity: system:serviceaccount:argo-rollouts:argo-rollouts
# Those of any further controllers.
otherArgoIdentities: []

# Only these users may change a pin, such as
# system:serviceaccount:argocd:argocd-application-controller. Empty lets anyone who can edit a Rollout.
pinWriters: []
# With pinWriters, these groups may suspend a pin too.
breakGlassGroups: []

# More flags for `steppin run`, such as --settle-seconds=30.
extraArgs: []

certManager:
  # Have cert-manager issue the webhook certificate, instead of steppin.
  enabled: false

monitoring:
  # A PodMonitor and a PrometheusRule, which need the Prometheus Operator, and a dashboard.
  enabled: false
  # Whatever your Prometheus selects them by.
  labels: {}
  # Where your copy of the runbook is, for the alerts to link to.
  runbookUrl: docs/runbook.md

# No CPU limit: a throttled gate slows every pinned release.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 512Mi

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
