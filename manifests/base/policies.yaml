# Generated from controller/steppin/install by `make generate`. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: steppin-own-writes
  labels:
    app.kubernetes.io/name: steppin
    admissions.enforcer/disabled: 'true'
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - argoproj.io
      apiVersions:
      - '*'
      resources:
      - rollouts
      operations:
      - UPDATE
      scope: '*'
    - apiGroups:
      - steppin.dev
      apiVersions:
      - '*'
      resources:
      - rolloutpins
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - '*'
      resources:
      - replicasets
      operations:
      - UPDATE
      scope: '*'
    - apiGroups:
      - admissionregistration.k8s.io
      apiVersions:
      - '*'
      resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      operations:
      - UPDATE
      scope: '*'
    - apiGroups:
      - argoproj.io
      apiVersions:
      - '*'
      resources:
      - applications
      operations:
      - UPDATE
      scope: '*'
  matchConditions:
  - name: by-steppin
    expression: request.userInfo.username == 'system:serviceaccount:steppin:steppin'
  variables:
  - name: namespaces
    expression: '[]'
  - name: oldAnnotations
    expression: 'oldObject == null ? {} : dyn(oldObject).metadata.?annotations.orValue({})'
  - name: newAnnotations
    expression: 'object == null ? {} : dyn(object).metadata.?annotations.orValue({})'
  - name: oldOwners
    expression: 'oldObject == null ? [] : dyn(oldObject).metadata.?ownerReferences.orValue([])'
  - name: newOwners
    expression: 'object == null ? [] : dyn(object).metadata.?ownerReferences.orValue([])'
  - name: oldSpec
    expression: 'oldObject == null ? {} : dyn(oldObject).?spec.orValue({})'
  - name: newSpec
    expression: 'object == null ? {} : dyn(object).?spec.orValue({})'
  - name: oldWebhooks
    expression: 'oldObject == null ? [] : dyn(oldObject).?webhooks.orValue([])'
  - name: newWebhooks
    expression: 'object == null ? [] : dyn(object).?webhooks.orValue([])'
  - name: oldStatus
    expression: 'oldObject == null ? {} : dyn(oldObject).?status.orValue({})'
  - name: newStatus
    expression: 'object == null ? {} : dyn(object).?status.orValue({})'
  validations:
  - expression: "!(request.resource.resource in ['rollouts']) || (variables.oldSpec == variables.newSpec && dyn(object).metadata.?labels == dyn(oldObject).metadata.?labels && dyn(object).metadata.?finalizers == dyn(oldObject).metadata.?finalizers && dyn(object).metadata.?ownerReferences == dyn(oldObject).metadata.?ownerReferences && variables.oldAnnotations.all(k, k in ['steppin.dev/marker', 'steppin.dev/clearance'] || k in variables.newAnnotations) && variables.newAnnotations.all(k, k in ['steppin.dev/marker', 'steppin.dev/clearance'] || k in variables.oldAnnotations && variables.oldAnnotations[k] == variables.newAnnotations[k]))"
    messageExpression: request.userInfo.username + " may change only its own annotations on a Rollout."
    reason: Forbidden
  - expression: "!(request.resource.resource in ['replicasets']) || (variables.oldSpec == variables.newSpec && dyn(object).metadata.?labels == dyn(oldObject).metadata.?labels && dyn(object).metadata.?finalizers == dyn(oldObject).metadata.?finalizers && dyn(object).metadata.?ownerReferences == dyn(oldObject).metadata.?ownerReferences && variables.oldAnnotations.all(k, k in ['scale-down-deadline'] || k in variables.newAnnotations) && variables.newAnnotations.all(k, k in ['scale-down-deadline'] || k in variables.oldAnnotations && variables.oldAnnotations[k] == variables.newAnnotations[k]))"
    messageExpression: request.userInfo.username + " may change only scale-down-deadline on a ReplicaSet."
    reason: Forbidden
  - expression: "!(request.resource.resource in ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations']) || (dyn(object).metadata.?labels == dyn(oldObject).metadata.?labels && dyn(object).metadata.?finalizers == dyn(oldObject).metadata.?finalizers && dyn(object).metadata.?ownerReferences == dyn(oldObject).metadata.?ownerReferences && variables.oldAnnotations == variables.newAnnotations && variables.oldWebhooks.map(w, w.name) == variables.newWebhooks.map(w, w.name) && variables.oldWebhooks.all(o, variables.newWebhooks.all(n, o.name != n.name || o.all(k, k in ['clientConfig'] || k in n) && n.all(k, k in ['clientConfig'] || k in o && o[k] == n[k]) && o.clientConfig.all(k, k in ['caBundle'] || k in n.clientConfig) && n.clientConfig.all(k, k in ['caBundle'] || k in o.clientConfig && o.clientConfig[k] == n.clientConfig[k]))))"
    messageExpression: request.userInfo.username + " may change only the caBundle of a webhook."
    reason: Forbidden
  - expression: "!(request.resource.resource in ['rolloutpins']) || (request.operation != 'DELETE' && variables.oldSpec == variables.newSpec && (size(variables.newSpec) == 0 || variables.newOwners.all(owner, owner in variables.oldOwners)))"
    messageExpression: request.userInfo.username + " may neither write the spec of a RolloutPin nor delete one."
    reason: Forbidden
  - expression: "!(request.resource.resource in ['applications']) || (dyn(object).metadata.?labels == dyn(oldObject).metadata.?labels && dyn(object).metadata.?finalizers == dyn(oldObject).metadata.?finalizers && dyn(object).metadata.?ownerReferences == dyn(oldObject).metadata.?ownerReferences && variables.oldAnnotations == variables.newAnnotations && dyn(oldObject).all(k, k in ['metadata', 'status'] || k in dyn(object)) && dyn(object).all(k, k in ['metadata', 'status'] || k in dyn(oldObject) && dyn(oldObject)[k] == dyn(object)[k]) && variables.oldStatus.all(k, k in ['operationState'] || k in variables.newStatus) && variables.newStatus.all(k, k in ['operationState'] || k in variables.oldStatus && variables.oldStatus[k] == variables.newStatus[k]) && variables.oldStatus.?operationState.?phase.orValue('') == 'Running' && variables.newStatus.?operationState.?phase.orValue('') == 'Terminating' && variables.oldStatus.operationState.all(k, k in ['phase'] || k in variables.newStatus.operationState) && variables.newStatus.operationState.all(k, k in ['phase'] || k in variables.oldStatus.operationState && variables.oldStatus.operationState[k] == variables.newStatus.operationState[k]) && variables.oldStatus.operationState.?syncResult.?resources.orValue([]).exists(r, r.kind == 'Rollout' && (size(variables.namespaces) == 0 || r.namespace in variables.namespaces)))"
    messageExpression: request.userInfo.username + " may change an Application only to end a running sync of a Rollout that it watches."
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: steppin-own-writes
  labels:
    app.kubernetes.io/name: steppin
    admissions.enforcer/disabled: 'true'
spec:
  policyName: steppin-own-writes
  validationActions:
  - Deny
