{{- if .Values.certManager.enabled }}
{{- range include "steppin.generated" (list . "cert-manager") | fromJsonArray }}
{{ include "steppin.object" (list $ .) }}
{{- end }}
{{- else }}
{{- /* steppin fills it. With no data here, no upgrade or sync takes that back. */}}
apiVersion: v1
kind: Secret
{{ include "steppin.metadata" (list $ "steppin-webhook-tls" .Release.Namespace) }}
type: Opaque
{{- end }}
