# Generated from controller/steppin/install by `make generate`. Do not edit.
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata:
    name: steppin
    labels:
      app.kubernetes.io/name: steppin
      admissions.enforcer/disabled: 'true'
  webhooks:
  - name: gate.steppin.dev
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: steppin
        namespace: RELEASE_NAMESPACE
        port: 443
        path: /gate
    rules:
    - apiGroups:
      - argoproj.io
      apiVersions:
      - v1alpha1
      scope: Namespaced
      resources:
      - rollouts/status
      operations:
      - UPDATE
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 1
    matchConditions:
    - name: could-pass-a-pin
      expression: "(request.dryRun && object.?status.?message.orValue('') == 'steppin: is the gate there?' || (oldObject.metadata.?annotations[?'steppin.dev/suspend'].orValue('') != 'true' && (oldObject.metadata.?annotations[?'steppin.dev/pauseAtStep'].orValue('end').trim().lowerAscii() != 'end' || !(oldObject.metadata.?annotations[?'steppin.dev/pauseAt'].orValue('end').trim().lowerAscii() in ['end', 'scaledown']) || oldObject.?spec.?strategy.?blueGreen.hasValue() && oldObject.metadata.?annotations[?'steppin.dev/pauseAtStep'].hasValue() || !oldObject.?spec.?strategy.?blueGreen.hasValue() && oldObject.metadata.?annotations[?'steppin.dev/pauseAt'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/forImages'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/marker'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/approved'].hasValue() || (object.?status.?currentPodHash.orValue('') != '' && oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@') && !oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@' + oldObject.metadata.?annotations[?'rollout.argoproj.io/revision'].orValue('') + ',')) || oldObject.?status.?pauseConditions.orValue([]).exists(p, p.reason == 'StepPinned') || (oldObject.?status.?abort.orValue(false) && oldObject.?status.?abortedAt.orValue('') == '2999-01-01T00:00:00Z')) && ((oldObject.?status.?stableRS.orValue('') != '' && (!oldObject.?status.?promoteFull.orValue(false) && ((object.?status.?currentStepIndex.orValue(0) > oldObject.?status.?currentStepIndex.orValue(0) && object.?status.?currentPodHash.orValue('') != object.?status.?stableRS.orValue('') && !(oldObject.?spec.?rollbackWindow.hasValue() && object.?status.?currentStepIndex.orValue(0) >= size(oldObject.?spec.?strategy.?canary.?steps.orValue([])) && (object.?status.?currentPodHash.orValue('') != oldObject.?status.?currentPodHash.orValue('') || object.?status.?currentStepIndex.orValue(0) > oldObject.?status.?currentStepIndex.orValue(0) + 1 && !oldObject.?status.?pauseConditions.orValue([]).exists(p, p.reason == 'StepPinned')))) || (object.?status.?stableRS.orValue('') != oldObject.?status.?stableRS.orValue('') && (oldObject.?spec.?strategy.?blueGreen.hasValue() ? (oldObject.?status.?blueGreen.?activeSelector.orValue('') == '' || object.?status.?blueGreen.?activeSelector.orValue('') == '' || oldObject.?status.?pauseConditions.orValue([]).exists(p, p.reason == 'BlueGreenPause')) : object.?status.?currentStepIndex.orValue(0) < size(oldObject.?spec.?strategy.?canary.?steps.orValue([])))) || ((object.?status.?currentPodHash.orValue('') != '' && oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@') && !oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@' + oldObject.metadata.?annotations[?'rollout.argoproj.io/revision'].orValue('') + ',')) && object.?status.?currentPodHash.orValue('') != oldObject.?status.?stableRS.orValue('') && (object.?status.?currentStepIndex.orValue(0) > oldObject.?status.?currentStepIndex.orValue(0) || object.?status.?stableRS.orValue('') != oldObject.?status.?stableRS.orValue('')))) || (object.?status.?currentPodHash.orValue('') != '' && oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@') && !oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@' + oldObject.metadata.?annotations[?'rollout.argoproj.io/revision'].orValue('') + ',')) && !(object.?status.?currentPodHash.orValue('') in [oldObject.?status.?currentPodHash.orValue(''), oldObject.?status.?stableRS.orValue('')]) && object.?status.?currentStepIndex.orValue(0) > 0 || (object.?status.?currentPodHash.orValue('') != oldObject.?status.?currentPodHash.orValue('') && object.?status.?currentPodHash.orValue('') != object.?status.?stableRS.orValue('') && object.?status.?blueGreen.?scaleUpPreviewCheckPoint.orValue(false)))) || (((oldObject.?status.?pauseConditions.orValue([]).exists(p, p.reason == 'StepPinned') && ((oldObject.?status.?pauseConditions.orValue([]).exists(p, p.startTime == '2999-01-01T00:00:00Z') && (!object.?status.?pauseConditions.orValue([]).exists(p, p.startTime == '2999-01-01T00:00:00Z') || object.?status.?currentStepIndex.orValue(0) < oldObject.?status.?currentStepIndex.orValue(0) || object.?status.?phase.orValue('') == 'Progressing' && oldObject.?status.?phase.orValue('') != 'Progressing')) || oldObject.?status.?canary.?currentExperiment.orValue('') != '' && object.?status.?canary.?currentExperiment.orValue('') == '' && object.?status.?currentStepIndex.orValue(0) == oldObject.?status.?currentStepIndex.orValue(0)) && object.?status.?currentPodHash.orValue('') == oldObject.?status.?currentPodHash.orValue('') && object.?status.?stableRS.orValue('') == oldObject.?status.?stableRS.orValue('') && object.?status.?currentPodHash.orValue('') != object.?status.?stableRS.orValue('') && object.?status.?currentStepHash.orValue('') == oldObject.?status.?currentStepHash.orValue('') && !object.?status.?abort.orValue(false) && !object.?status.?promoteFull.orValue(false)) || ((oldObject.?status.?abort.orValue(false) && oldObject.?status.?abortedAt.orValue('') == '2999-01-01T00:00:00Z') && object.?status.?currentPodHash.orValue('') == oldObject.?status.?currentPodHash.orValue('') && object.?status.?currentPodHash.orValue('') != oldObject.?status.?stableRS.orValue('') && !(object.?status.?abort.orValue(false) && object.?status.?abortedAt.orValue('') == '2999-01-01T00:00:00Z') && !oldObject.?status.?promoteFull.orValue(false))) && request.userInfo.username != 'system:serviceaccount:RELEASE_NAMESPACE:steppin'))))"
  - name: start.steppin.dev
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: steppin
        namespace: RELEASE_NAMESPACE
        port: 443
        path: /start
    rules:
    - apiGroups:
      - argoproj.io
      apiVersions:
      - v1alpha1
      scope: Namespaced
      resources:
      - rollouts/status
      operations:
      - UPDATE
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    matchConditions:
    - name: may-be-kept-down
      expression: "(request.userInfo.username in ['ARGO_IDENTITY'] && oldObject.metadata.?annotations[?'steppin.dev/suspend'].orValue('') != 'true' && ((oldObject.?status.?stableRS.orValue('') != '' && oldObject.?status.?stableRS.orValue('') != object.?status.?currentPodHash.orValue('') && (object.?status.?currentPodHash.orValue('') != oldObject.?status.?currentPodHash.orValue('') ? (oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@') || (oldObject.metadata.?annotations[?'steppin.dev/forImages'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/marker'].orValue('').contains('onlyImages'))) : oldObject.?status.?abort.orValue(false) && !object.?status.?abort.orValue(false)) && ((oldObject.metadata.?annotations[?'steppin.dev/pauseAtStep'].orValue('end').trim().lowerAscii() != 'end' || !(oldObject.metadata.?annotations[?'steppin.dev/pauseAt'].orValue('end').trim().lowerAscii() in ['end', 'scaledown']) || oldObject.?spec.?strategy.?blueGreen.hasValue() && oldObject.metadata.?annotations[?'steppin.dev/pauseAtStep'].hasValue() || !oldObject.?spec.?strategy.?blueGreen.hasValue() && oldObject.metadata.?annotations[?'steppin.dev/pauseAt'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/forImages'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/marker'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/approved'].hasValue() || (object.?status.?currentPodHash.orValue('') != '' && oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@') && !oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@' + oldObject.metadata.?annotations[?'rollout.argoproj.io/revision'].orValue('') + ',')) || oldObject.?status.?pauseConditions.orValue([]).exists(p, p.reason == 'StepPinned') || (oldObject.?status.?abort.orValue(false) && oldObject.?status.?abortedAt.orValue('') == '2999-01-01T00:00:00Z')) || oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@'))) || (oldObject.?status.?abort.orValue(false) && oldObject.?status.?abortedAt.orValue('') == '2999-01-01T00:00:00Z') && object.?status.?currentPodHash.orValue('') == oldObject.?status.?currentPodHash.orValue('') && object.?status.?currentPodHash.orValue('') != oldObject.?status.?stableRS.orValue('') || object.?status.?message.orValue('') == 'RolloutAborted: steppin gives this version no traffic; `steppin status` says why'))"
  - name: admit.steppin.dev
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: steppin
        namespace: RELEASE_NAMESPACE
        port: 443
        path: /admit
    rules:
    - apiGroups:
      - argoproj.io
      apiVersions:
      - v1alpha1
      scope: Namespaced
      resources:
      - rollouts
      operations:
      - CREATE
      - UPDATE
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    matchConditions:
    - name: by-a-person
      expression: "!(request.userInfo.username in ['ARGO_IDENTITY', 'system:serviceaccount:RELEASE_NAMESPACE:steppin'])"
    - name: not-suspended
      expression: object.metadata.?annotations[?'steppin.dev/suspend'].orValue('') != 'true'
    - name: has-our-annotations
      expression: (object.metadata.?annotations.orValue({}).exists(k, k.startsWith('steppin')) || oldObject != null && oldObject.metadata.?annotations[?'steppin.dev/marker'].hasValue() || oldObject != null && oldObject.metadata.?annotations[?'steppin.dev/clearance'].hasValue())
  - name: switch.steppin.dev
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: steppin
        namespace: RELEASE_NAMESPACE
        port: 443
        path: /switch
    rules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      scope: Namespaced
      resources:
      - services
      operations:
      - CREATE
      - UPDATE
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    matchConditions:
    - name: may-select-another-version
      expression: "oldObject == null ? has(object.spec.selector) && object.spec.?selector[?'rollouts-pod-template-hash'].orValue('') == '' : ((object.metadata.?annotations[?'argo-rollouts.argoproj.io/managed-by-rollouts'].hasValue() || oldObject.metadata.?annotations[?'argo-rollouts.argoproj.io/managed-by-rollouts'].hasValue()) && object.spec.?selector[?'rollouts-pod-template-hash'].orValue('') != oldObject.spec.?selector[?'rollouts-pod-template-hash'].orValue('') && (request.userInfo.username in ['ARGO_IDENTITY']) == (object.spec.?selector[?'rollouts-pod-template-hash'].orValue('') != ''))"
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: steppin
    labels:
      app.kubernetes.io/name: steppin
      admissions.enforcer/disabled: 'true'
  webhooks:
  - name: people.steppin.dev
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: steppin
        namespace: RELEASE_NAMESPACE
        port: 443
        path: /people
    rules:
    - apiGroups:
      - argoproj.io
      apiVersions:
      - v1alpha1
      scope: Namespaced
      resources:
      - rollouts/status
      operations:
      - UPDATE
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    matchConditions:
    - name: by-a-person
      expression: "!(request.userInfo.username in ['ARGO_IDENTITY', 'system:serviceaccount:RELEASE_NAMESPACE:steppin'])"
    - name: not-suspended
      expression: oldObject.metadata.?annotations[?'steppin.dev/suspend'].orValue('') != 'true'
    - name: pinned
      expression: (oldObject.metadata.?annotations[?'steppin.dev/pauseAtStep'].orValue('end').trim().lowerAscii() != 'end' || !(oldObject.metadata.?annotations[?'steppin.dev/pauseAt'].orValue('end').trim().lowerAscii() in ['end', 'scaledown']) || oldObject.?spec.?strategy.?blueGreen.hasValue() && oldObject.metadata.?annotations[?'steppin.dev/pauseAtStep'].hasValue() || !oldObject.?spec.?strategy.?blueGreen.hasValue() && oldObject.metadata.?annotations[?'steppin.dev/pauseAt'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/forImages'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/marker'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/approved'].hasValue() || (object.?status.?currentPodHash.orValue('') != '' && oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@') && !oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@' + oldObject.metadata.?annotations[?'rollout.argoproj.io/revision'].orValue('') + ',')) || oldObject.?status.?pauseConditions.orValue([]).exists(p, p.reason == 'StepPinned') || (oldObject.?status.?abort.orValue(false) && oldObject.?status.?abortedAt.orValue('') == '2999-01-01T00:00:00Z'))
  - name: window.steppin.dev
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: steppin
        namespace: RELEASE_NAMESPACE
        port: 443
        path: /window
    rules:
    - apiGroups:
      - argoproj.io
      apiVersions:
      - v1alpha1
      scope: Namespaced
      resources:
      - rollouts/status
      operations:
      - UPDATE
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    matchConditions:
    - name: argo-jumps-to-the-end
      expression: (((oldObject.?spec.?rollbackWindow.hasValue() && object.?status.?currentStepIndex.orValue(0) >= size(oldObject.?spec.?strategy.?canary.?steps.orValue([])) && (object.?status.?currentPodHash.orValue('') != oldObject.?status.?currentPodHash.orValue('') || object.?status.?currentStepIndex.orValue(0) > oldObject.?status.?currentStepIndex.orValue(0) + 1 && !oldObject.?status.?pauseConditions.orValue([]).exists(p, p.reason == 'StepPinned'))) && object.?status.?currentPodHash.orValue('') == oldObject.?status.?currentPodHash.orValue('') && oldObject.?status.?stableRS.orValue('') != '' && oldObject.?status.?stableRS.orValue('') != object.?status.?currentPodHash.orValue('') && !oldObject.?status.?promoteFull.orValue(false)) && request.userInfo.username in ['ARGO_IDENTITY'] && oldObject.metadata.?annotations[?'steppin.dev/suspend'].orValue('') != 'true' && (oldObject.metadata.?annotations[?'steppin.dev/pauseAtStep'].orValue('end').trim().lowerAscii() != 'end' || !(oldObject.metadata.?annotations[?'steppin.dev/pauseAt'].orValue('end').trim().lowerAscii() in ['end', 'scaledown']) || oldObject.?spec.?strategy.?blueGreen.hasValue() && oldObject.metadata.?annotations[?'steppin.dev/pauseAtStep'].hasValue() || !oldObject.?spec.?strategy.?blueGreen.hasValue() && oldObject.metadata.?annotations[?'steppin.dev/pauseAt'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/forImages'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/marker'].hasValue() || oldObject.metadata.?annotations[?'steppin.dev/approved'].hasValue() || (object.?status.?currentPodHash.orValue('') != '' && oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@') && !oldObject.metadata.?annotations[?'steppin.dev/clearance'].orValue('').contains(object.?status.?currentPodHash.orValue('') + '@' + oldObject.metadata.?annotations[?'rollout.argoproj.io/revision'].orValue('') + ',')) || oldObject.?status.?pauseConditions.orValue([]).exists(p, p.reason == 'StepPinned') || (oldObject.?status.?abort.orValue(false) && oldObject.?status.?abortedAt.orValue('') == '2999-01-01T00:00:00Z')))
