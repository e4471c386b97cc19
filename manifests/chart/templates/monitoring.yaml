{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "steppin.metadata" (list $ "steppin" .Release.Namespace .Values.monitoring.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "steppin.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "steppin.metadata" (list $ "steppin" .Release.Namespace .Values.monitoring.labels) }}
spec:
  {{- $alerts := .Files.Get "generated/alerts.yaml" | fromYaml }}
  {{- with .Values.monitoring.runbookUrl }}
    {{- range $rule := (first $alerts.groups).rules }}
      {{- $_ := set $rule.annotations "runbook_url" (print $.Values.monitoring.runbookUrl "#alerts") }}
    {{- end }}
  {{- end }}
  {{- toYaml $alerts | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
{{ include "steppin.metadata" (list $ "steppin-dashboard" .Release.Namespace (dict "grafana_dashboard" "1")) }}
data:
  steppin.json: {{ .Files.Get "generated/dashboard.json" | quote }}
{{- end }}
