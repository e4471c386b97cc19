# Generated from controller/steppin/install by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- resources.yaml
patches:
- target:
    kind: ValidatingAdmissionPolicy
    name: steppin-own-writes
  patch: |
    - op: replace
      path: /spec/variables/0/expression
      value: '["team-a","team-b"]'
- target:
    kind: ValidatingAdmissionPolicy
    name: steppin-pin-writers
  patch: |
    - op: add
      path: /spec/matchConditions/-
      value:
        name: in-a-chosen-namespace
        expression: request.namespace in ["team-a","team-b"]
- target:
    kind: ClusterRoleBinding
    name: steppin
  patch: |
    $patch: delete
    kind: ClusterRoleBinding
    metadata:
      name: steppin
- target:
    kind: Deployment
    name: steppin
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --namespace=team-a
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --namespace=team-b
- target:
    kind: MutatingWebhookConfiguration
    name: steppin
  patch: |
    - op: add
      path: /webhooks/0/namespaceSelector
      value:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - team-a
          - team-b
    - op: add
      path: /webhooks/1/namespaceSelector
      value:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - team-a
          - team-b
    - op: add
      path: /webhooks/2/namespaceSelector
      value:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - team-a
          - team-b
    - op: add
      path: /webhooks/3/namespaceSelector
      value:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - team-a
          - team-b
- target:
    kind: ValidatingWebhookConfiguration
    name: steppin
  patch: |
    - op: add
      path: /webhooks/0/namespaceSelector
      value:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - team-a
          - team-b
    - op: add
      path: /webhooks/1/namespaceSelector
      value:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - team-a
          - team-b
