{{- with $policy := .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "steppin.metadata" (list $ "steppin" $.Release.Namespace) }}
spec:
  podSelector:
    matchLabels:
      {{- include "steppin.labels" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    {{- range list "webhook" "metrics" }}
    - ports:
        - {port: {{ . }}, protocol: TCP}
      {{- with get $policy (print . "From") }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with .egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
