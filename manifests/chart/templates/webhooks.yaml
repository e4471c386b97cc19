{{- range $configuration := include "steppin.generated" (list . "webhooks") | fromJsonArray }}
{{- if $.Values.certManager.enabled }}
{{- $source := printf "%s/steppin-webhook" $.Release.Namespace }}
{{- $_ := set $configuration.metadata "annotations" (dict "cert-manager.io/inject-ca-from" $source) }}
{{- end }}
{{- with $.Values.watchNamespaces }}
{{- $chosen := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" . }}
{{- range $configuration.webhooks }}
{{- $_ := set . "namespaceSelector" (dict "matchExpressions" (list $chosen)) }}
{{- end }}
{{- end }}
{{ include "steppin.object" (list $ $configuration) }}
{{- end }}
