# Put your image, repository and forge below, apply this, and store the token:
#   kubectl -n steppin-propose create secret generic steppin-forge --from-file=token=FILE
# The namespace is its own, so that the controller's never holds a Git credential.
apiVersion: v1
kind: Namespace
metadata:
  name: steppin-propose
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: steppin-propose
  namespace: steppin-propose
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: steppin-propose
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: steppin-reader
subjects:
  - kind: ServiceAccount
    name: steppin-propose
    namespace: steppin-propose
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: steppin-propose
  namespace: steppin-propose
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # The next run is the retry.
      activeDeadlineSeconds: 900 # Or one that hangs would forbid all later ones.
      template:
        spec:
          serviceAccountName: steppin-propose
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: propose
              image: registry.example.com/steppin-ci:TAG # From the Dockerfile beside this.
              env:
                - name: REPOSITORY
                  value: https://github.com/example/deploy.git
                - name: FORGE
                  value: github # Or gitlab, or gitea.
                - name: STEPPIN_FORGE_TOKEN
                  valueFrom:
                    secretKeyRef: {name: steppin-forge, key: token}
              workingDir: /tmp
              command: [sh, -ec]
              # The helper reads the token from the environment, so it is in no URL or argument.
              args:
                - |
                  helper='!f() { echo username=x-access-token; printf password=; printenv STEPPIN_FORGE_TOKEN; }; f'
                  git -c "credential.$REPOSITORY.helper=$helper" \
                    ${STEPPIN_FORGE_CA_FILE:+-c "http.sslCAInfo=$STEPPIN_FORGE_CA_FILE"} \
                    clone --quiet --no-checkout "$REPOSITORY" clone
                  cd clone
                  exec steppin propose --forge "$FORGE"
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: tmp, emptyDir: {}}
