# now skips every pause and analysis, for this image alone. The next one gets no pod.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  annotations:
    steppin.dev/pauseAtStep: "now"
    steppin.dev/forImages: "web:1.2.0"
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
