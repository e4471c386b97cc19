# Generated from controller/steppin/install by `make generate`. Do not edit.
name: propose
workingDir: /tmp
command:
- sh
- -ec
- |
  helper='!f() { echo username=x-access-token; echo "password=$(cat "$STEPPIN_FORGE_TOKEN_FILE")"; }; f'
  rm -rf clone
  git -c "credential.$REPOSITORY.helper=$helper" clone --quiet --no-checkout -- "$REPOSITORY" clone
  cd clone
  exec steppin propose --watch --output=json "$@"
- propose
args:
- --probe-port=8080
env:
- name: STEPPIN_FORGE_TOKEN_FILE
  value: /etc/steppin/forge/token
ports:
- name: metrics
  containerPort: 8080
startupProbe:
  httpGet:
    path: /healthz
    port: metrics
  periodSeconds: 5
  timeoutSeconds: 3
  failureThreshold: 180
livenessProbe:
  httpGet:
    path: /healthz
    port: metrics
  periodSeconds: 30
  timeoutSeconds: 3
  failureThreshold: 4
readinessProbe:
  httpGet:
    path: /readyz
    port: metrics
  periodSeconds: 10
  timeoutSeconds: 3
  failureThreshold: 3
volumeMounts:
- name: tmp
  mountPath: /tmp
- name: token
  mountPath: /etc/steppin/forge
  readOnly: true
