image:
  # No image is published. Build one from the Dockerfile, push it, and name it here.
  repository: steppin
  # The default is the chart's appVersion. TAG@sha256:DIGEST works too.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Confines the rights and the webhooks to these namespaces. Empty is the whole cluster.
# Argo CD's Applications are read in every namespace, to end a sync that waits for a Rollout in these.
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

propose:
  # Runs `steppin propose --watch` as a Deployment of its own, with the role steppin-reader.
  enabled: false
  # One with git, helm and kustomize, as examples/propose/Dockerfile builds.
  image: ""
  # Its address for HTTPS.
  repository: ""
  # github, gitlab or gitea, where the host's name does not say.
  forge: ""
  # A Secret with the key `token`. It may be rotated at any time.
  tokenSecret: steppin-forge
  # More flags, such as --base=release.
  extraArgs: []
  # Added to the pod, as for a kubeconfig, a certificate authority or a signing key.
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 1Gi

# No CPU limit: a throttled gate slows every pinned release.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 512Mi

# The pods' ports, if not 9443 and 8080. The second serves the probes too.
webhookPort: null
metricsPort: null
# For a control plane that cannot reach the pods' network. Each replica then needs a node of its own.
hostNetwork: false

networkPolicy:
  # Closes every other port of the pods.
  enabled: false
  # NetworkPolicy peers. Empty is anyone. The first must take in every address of the API server.
  webhookFrom: []
  metricsFrom: []
  # NetworkPolicy rules. Empty is no restriction. steppin calls only the API server.
  egress: []

# Have `helm uninstall` stop while a release is in flight.
uninstallCheck: true

# Laid over the defaults, which meet the restricted Pod Security profile.
podSecurityContext: {}
securityContext: {}

# On every object, and on the pods.
commonLabels: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# In place of the default, which spreads the pods over nodes and zones where it can.
topologySpreadConstraints: []
