# A standing pin: every release waits at 10% until `steppin promote` approves more.
# A weight, unlike an index, still means the same after the steps are edited.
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
        - setWeight: 40
        - pause: {duration: 5s}
        - setWeight: 80
