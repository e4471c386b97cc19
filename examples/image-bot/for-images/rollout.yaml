apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  annotations:
    # `end` counts for this image alone. Any other that the bot commits gets no pod.
    steppin.dev/pauseAtStep: end
    steppin.dev/forImages: web:1.2.0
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
          image: web:1.2.0 # {"$imagepolicy": "flux-system:web"}
  strategy:
    canary:
      steps:
        - setWeight: 10
        - setWeight: 50
