# It has the Rollout's name and namespace. Commit it before the first release that it is to hold.
apiVersion: steppin.dev/v1alpha1
kind: RolloutPin
metadata:
  name: web
spec:
  pauseAtStep: 40%
  # With this, a promotion takes effect at once, and any other image gets no pod.
  forImages:
    - web:1.2.0
