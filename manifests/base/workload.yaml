# Generated from controller/steppin/install by `make generate`. Do not edit.
apiVersion: v1
kind: Service
metadata:
  name: steppin
  namespace: steppin
  labels:
    app.kubernetes.io/name: steppin
spec:
  selector:
    app.kubernetes.io/name: steppin
  ports:
  - name: webhook
    port: 443
    targetPort: webhook
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: steppin
  namespace: steppin
  labels:
    app.kubernetes.io/name: steppin
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: steppin
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: steppin
    spec:
      serviceAccountName: steppin
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: steppin
        matchLabelKeys:
        - pod-template-hash
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: steppin
        matchLabelKeys:
        - pod-template-hash
      containers:
      - name: steppin
        image: steppin:0.3.0
        imagePullPolicy: IfNotPresent
        args:
        - run
        - --argo-identity=system:serviceaccount:argo-rollouts:argo-rollouts
        ports:
        - name: webhook
          containerPort: 9443
        - name: metrics
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: metrics
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          periodSeconds: 10
          timeoutSeconds: 3
          failureThreshold: 3
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 2
          timeoutSeconds: 3
          failureThreshold: 2
        resources:
          requests:
            cpu: 100m
            memory: 192Mi
          limits:
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: steppin
  namespace: steppin
  labels:
    app.kubernetes.io/name: steppin
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: steppin
