apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  annotations:
    # The bot never touches this line, so each image that it commits stops at 10%.
    steppin.dev/pauseAtStep: "10%"
    # `steppin promote` writes this one, and it counts for one release of one version.
    steppin.dev/approved: "50% web:1.2.0 template=t1-e9eb5625"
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
        - pause: {}
        - setWeight: 50
        - pause: {}
