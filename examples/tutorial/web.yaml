# Where docs/tutorial.md starts: a Rollout that knows nothing of steppin.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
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
        - pause: {}
        - setWeight: 40
        - pause: {duration: 5s}
        - setWeight: 80
        - pause: {}
