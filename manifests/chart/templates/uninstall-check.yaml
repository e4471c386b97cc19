{{- if ne (toString .Values.uninstallCheck) "false" }}
{{- /* A name of its own keeps its pod out of steppin's Service. */}}
{{- $labels := dict "app.kubernetes.io/name" "steppin-uninstall-check" }}
apiVersion: batch/v1
kind: Job
{{ include "steppin.metadata" (list . "steppin-uninstall-check" .Release.Namespace) }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 120
  template:
    metadata:
      {{- include "steppin.podMetadata" (list . $labels) | nindent 6 }}
    spec:
      {{- include "steppin.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: check
          {{- include "steppin.container" . | nindent 10 }}
          args:
            - doctor
            - --uninstall
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
{{- end }}
