# Generated from controller/steppin/install by `make generate`. Do not edit.
watched:
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - argoproj.io
  resources:
  - rollouts/status
  verbs:
  - patch
- apiGroups:
  - steppin.dev
  resources:
  - rolloutpins
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - steppin.dev
  resources:
  - rolloutpins/status
  verbs:
  - patch
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - podtemplates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - steppin.dev
  resources:
  - rolloutpins
  verbs:
  - delete
- apiGroups:
  - ''
  resources:
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - list
  - watch
- apiGroups:
  - networking.istio.io
  resources:
  - virtualservices
  verbs:
  - list
  - watch
- apiGroups:
  - networking.istio.io
  resources:
  - destinationrules
  verbs:
  - list
  - watch
- apiGroups:
  - traefik.io
  resources:
  - traefikservices
  verbs:
  - list
  - watch
- apiGroups:
  - traefik.containo.us
  resources:
  - traefikservices
  verbs:
  - list
  - watch
- apiGroups:
  - split.smi-spec.io
  resources:
  - trafficsplits
  verbs:
  - list
  - watch
- apiGroups:
  - getambassador.io
  resources:
  - mappings
  verbs:
  - list
  - watch
- apiGroups:
  - apisix.apache.org
  resources:
  - apisixroutes
  verbs:
  - list
  - watch
- apiGroups:
  - appmesh.k8s.aws
  resources:
  - virtualrouters
  verbs:
  - list
  - watch
- apiGroups:
  - appmesh.k8s.aws
  resources:
  - virtualnodes
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - httproutes
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - grpcroutes
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - tcproutes
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - tlsroutes
  verbs:
  - list
  - watch
applications:
- apiGroups:
  - argoproj.io
  resources:
  - applications
  verbs:
  - list
  - watch
  - patch
lease:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - steppin
  verbs:
  - get
  - list
  - watch
  - update
secret:
- apiGroups:
  - ''
  resources:
  - secrets
  resourceNames:
  - steppin-webhook-tls
  verbs:
  - get
  - list
  - watch
  - patch
readWebhooks:
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  resourceNames:
  - steppin
  verbs:
  - get
  - list
  - watch
patchWebhooks:
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  resourceNames:
  - steppin
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  resourceNames:
  - steppin
  verbs:
  - get
  - list
  - watch
  - patch
view:
- apiGroups:
  - steppin.dev
  resources:
  - rolloutpins
  verbs:
  - get
  - list
  - watch
edit:
- apiGroups:
  - steppin.dev
  resources:
  - rolloutpins
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
reader:
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - get
  - list
- apiGroups:
  - argoproj.io
  resources:
  - analysisruns
  verbs:
  - get
  - list
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - get
  - list
- apiGroups:
  - steppin.dev
  resources:
  - rolloutpins
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - podtemplates
  verbs:
  - get
