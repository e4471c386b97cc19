# The smoke test runs once the release has finished. Until then the sync stays open, and steppin ends
# it for each new commit. That needs an Application in this cluster, with auto-sync.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  annotations:
    steppin.dev/pauseAtStep: "10%"
spec:
  replicas: 10
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: web:1.2.0
  strategy:
    canary:
      steps:
        - setWeight: 10
        - setWeight: 50
