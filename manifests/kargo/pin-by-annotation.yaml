# Commits an image and its pin to a Rollout, syncs, and waits until the release is at the pin.
apiVersion: kargo.akuity.io/v1alpha1
kind: PromotionTask
metadata:
  name: pin-by-annotation
spec:
  vars:
    - name: repoURL
    - name: branch
      value: main
    - name: rolloutFile
    - name: imageKey
      value: spec.template.spec.containers.0.image
    - name: image
    - name: pin
    - name: pinField
      value: pauseAtStep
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
          # quote() keeps an index a string, as an annotation must be.
          - key: metadata.annotations.steppin\.dev/${{ vars.pinField }}
            value: ${{ quote(vars.pin) }}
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
          - key: metadata.annotations.steppin\.dev/${{ vars.pinField }}
            value: ${{ quote(vars.pin) }}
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
