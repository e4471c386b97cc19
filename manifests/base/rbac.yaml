# Generated from controller/steppin/install by `make generate`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: steppin
  namespace: steppin
  labels:
    app.kubernetes.io/name: steppin
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: steppin
  labels:
    app.kubernetes.io/name: steppin
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: steppin
  labels:
    app.kubernetes.io/name: steppin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: steppin
subjects:
- kind: ServiceAccount
  name: steppin
  namespace: steppin
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: steppin-webhooks
  labels:
    app.kubernetes.io/name: steppin
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: steppin-webhooks
  labels:
    app.kubernetes.io/name: steppin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: steppin-webhooks
subjects:
- kind: ServiceAccount
  name: steppin
  namespace: steppin
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: steppin-applications
  labels:
    app.kubernetes.io/name: steppin
rules:
- apiGroups:
  - argoproj.io
  resources:
  - applications
  verbs:
  - list
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: steppin-applications
  labels:
    app.kubernetes.io/name: steppin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: steppin-applications
subjects:
- kind: ServiceAccount
  name: steppin
  namespace: steppin
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: steppin-leader-election
  namespace: steppin
  labels:
    app.kubernetes.io/name: steppin
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: steppin-leader-election
  namespace: steppin
  labels:
    app.kubernetes.io/name: steppin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: steppin-leader-election
subjects:
- kind: ServiceAccount
  name: steppin
  namespace: steppin
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: steppin-certificate
  namespace: steppin
  labels:
    app.kubernetes.io/name: steppin
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: steppin-certificate
  namespace: steppin
  labels:
    app.kubernetes.io/name: steppin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: steppin-certificate
subjects:
- kind: ServiceAccount
  name: steppin
  namespace: steppin
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: steppin-view
  labels:
    app.kubernetes.io/name: steppin
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
- apiGroups:
  - steppin.dev
  resources:
  - rolloutpins
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: steppin-edit
  labels:
    app.kubernetes.io/name: steppin
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: steppin-reader
  labels:
    app.kubernetes.io/name: steppin
rules:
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
