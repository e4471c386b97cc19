# Commits an image to a Rollout and its pin to the RolloutPin, syncs, and waits for arrival.
apiVersion: kargo.akuity.io/v1alpha1
kind: PromotionTask
metadata:
  name: pin-by-rolloutpin
spec:
  vars:
    - name: repoURL
    - name: branch
      value: main
    - name: rolloutFile
    - name: pinFile
    - name: imageKey
      value: spec.template.spec.containers.0.image
    - name: image
    - name: pin
    - name: pinField
      value: pauseAtStep
    - name: imagesField
      value: forImages
    - name: app
    - name: appNamespace
      value: argocd
  steps:
    - uses: git-clone
      config:
        repoURL: ${{ vars.repoURL }}
        checkout:
          - branch: ${{ vars.branch }}
            path: ./repo
    - uses: yaml-update
      config:
        path: ./repo/${{ vars.rolloutFile }}
        updates:
          - key: ${{ vars.imageKey }}
            value: ${{ vars.image }}
    # The image ties the two writes together, so they may arrive in any order.
    - uses: yaml-update
      config:
        path: ./repo/${{ vars.pinFile }}
        updates:
          - key: spec.${{ vars.pinField }}
            value: ${{ quote(vars.pin) }}
          - key: spec.${{ vars.imagesField }}.0
            value: ${{ vars.image }}
    - uses: git-commit
      config:
        path: ./repo
        message: Pin ${{ vars.image }} at ${{ vars.pin }}
    - uses: git-push
      as: push
      config:
        path: ./repo
    # Syncs the branch's head, which has this commit, so the wait cannot see the previous pin.
    # With a desiredRevision, it would sync again and again once another commit was on top.
    - uses: argocd-update
      config:
        apps:
          - name: ${{ vars.app }}
            namespace: ${{ vars.appNamespace }}
    # Needs steppin's health checks: with Argo CD's own, any pause passes for arrival.
    - uses: argocd-wait
      retry:
        timeout: 1h
      config:
        apps:
          - name: ${{ vars.app }}
            namespace: ${{ vars.appNamespace }}
            waitFor: [operation, sync, suspended, health]
    # What arrived may be a later commit's release. If so, the same edit changes something again.
    - uses: git-clone
      config:
        repoURL: ${{ vars.repoURL }}
        checkout:
          - branch: ${{ vars.branch }}
            path: ./head
    - uses: yaml-update
      config:
        path: ./head/${{ vars.rolloutFile }}
        updates:
          - key: ${{ vars.imageKey }}
            value: ${{ vars.image }}
    - uses: yaml-update
      config:
        path: ./head/${{ vars.pinFile }}
        updates:
          - key: spec.${{ vars.pinField }}
            value: ${{ quote(vars.pin) }}
          - key: spec.${{ vars.imagesField }}.0
            value: ${{ vars.image }}
    - uses: git-commit
      as: again
      config:
        path: ./head
        message: Never pushed
    - uses: fail
      if: ${{ status('again') == 'Succeeded' }}
      config:
        message: A later commit has replaced ${{ vars.image }} at ${{ vars.pin }}
    - uses: compose-output
      config:
        commit: ${{ task.outputs.push.commit }}
