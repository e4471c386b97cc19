# Generated from controller/steppin/install by `make generate`. Do not edit.
- apiVersion: admissionregistration.k8s.io/v1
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
      expression: request.userInfo.username == 'system:serviceaccount:RELEASE_NAMESPACE:steppin'
    variables:
    - name: namespaces
      expression: '["NAMESPACES"]'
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
- apiVersion: admissionregistration.k8s.io/v1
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
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: steppin-pin-writers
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
    matchConditions:
    - name: not-a-controller
      expression: "!(request.userInfo.username in ['ARGO_IDENTITY', 'system:serviceaccount:RELEASE_NAMESPACE:steppin', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:namespace-controller', 'system:kube-controller-manager'])"
    - name: in-a-chosen-namespace
      expression: request.namespace in ["NAMESPACES"]
    variables:
    - name: writers
      expression: '["PIN_WRITERS"]'
    - name: breakGlassGroups
      expression: '[]'
    - name: byWriter
      expression: request.userInfo.username in variables.writers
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
    validations:
    - expression: "!(request.resource.resource in ['rollouts']) || (variables.byWriter || ['steppin.dev/pauseAtStep', 'steppin.dev/pauseAt', 'steppin.dev/stepNames', 'steppin.dev/forImages', 'steppin.dev/retry', 'steppin.dev/expediteRollback', 'steppin.dev/approved'].all(k, variables.oldAnnotations[?k] == variables.newAnnotations[?k]))"
      messageExpression: request.userInfo.username + " is not a pin writer, and may not change a pin. Make the change in Git."
      reason: Forbidden
    - expression: "!(request.resource.resource in ['rollouts']) || (variables.byWriter || !['steppin.dev/pauseAtStep', 'steppin.dev/pauseAt', 'steppin.dev/forImages', 'steppin.dev/approved', 'steppin.dev/marker'].exists(k, k in variables.oldAnnotations) || dyn(object).?spec.?strategy == dyn(oldObject).?spec.?strategy && dyn(object).?spec.?rollbackWindow == dyn(oldObject).?spec.?rollbackWindow)"
      messageExpression: request.userInfo.username + " is not a pin writer, and may not change the strategy or the rollbackWindow of a pinned Rollout. Make the change in Git."
      reason: Forbidden
    - expression: "!(request.resource.resource in ['rollouts']) || (variables.byWriter || request.userInfo.?groups.orValue([]).exists(g, g in variables.breakGlassGroups) || ['steppin.dev/suspend'].all(k, variables.oldAnnotations[?k] == variables.newAnnotations[?k]))"
      messageExpression: request.userInfo.username + " is neither a pin writer nor in a break-glass group, and may not change steppin.dev/suspend. An abort or a revert needs no such right."
      reason: Forbidden
    - expression: "!(request.resource.resource in ['rollouts']) || (['steppin.dev/marker', 'steppin.dev/clearance'].all(k, variables.oldAnnotations[?k] == variables.newAnnotations[?k] || variables.byWriter && !(k in variables.newAnnotations)))"
      messageExpression: request.userInfo.username + " may not change steppin.dev/marker or steppin.dev/clearance, which are steppin's."
      reason: Forbidden
    - expression: "!(request.resource.resource in ['rolloutpins']) || (variables.byWriter || variables.oldSpec == variables.newSpec || request.operation == 'CREATE' && authorizer.group('steppin.dev').resource('rolloutpins').subresource('status').namespace(request.namespace).check('update').allowed())"
      messageExpression: request.userInfo.username + " is not a pin writer, and may not add, change or delete a companion. Make the change in Git."
      reason: Forbidden
    - expression: "!(request.resource.resource in ['rolloutpins']) || (variables.byWriter || request.operation != 'UPDATE' || variables.newOwners.all(owner, owner in variables.oldOwners))"
      messageExpression: request.userInfo.username + " is not a pin writer, and may not give a RolloutPin an owner, with which it would be deleted."
      reason: Forbidden
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: steppin-pin-writers
    labels:
      app.kubernetes.io/name: steppin
      admissions.enforcer/disabled: 'true'
  spec:
    policyName: steppin-pin-writers
    validationActions:
    - Deny
