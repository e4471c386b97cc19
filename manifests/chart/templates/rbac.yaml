{{- $rules := .Files.Get "generated/rules.yaml" | fromYaml }}
{{- $home := .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
{{ include "steppin.metadata" (list "steppin" $home) }}

{{ include "steppin.role" (dict "name" "steppin" "rules" $rules.watched) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{ include "steppin.binding" (dict "name" "steppin" "namespace" . "roleKind" "ClusterRole" "home" $home) }}
{{- end }}

{{- $onWebhooks := ternary $rules.readWebhooks $rules.patchWebhooks .Values.certManager.enabled }}
{{- $own := list
  (dict "name" "steppin-webhooks" "roleKind" "ClusterRole" "rules" $onWebhooks)
  (dict "name" "steppin-leader-election" "namespace" $home "roleKind" "Role" "rules" $rules.lease) }}
{{- if not .Values.certManager.enabled }}
{{- $own = append $own (dict "name" "steppin-certificate" "namespace" $home "roleKind" "Role" "rules" $rules.secret) }}
{{- end }}
{{- range $own }}
{{ include "steppin.role" . }}
{{ include "steppin.binding" (set . "home" $home) }}
{{- end }}

{{- range list "view" "edit" }}
{{ include "steppin.role" (dict "name" (print "steppin-" .) "aggregateTo" . "rules" (get $rules .)) }}
{{- end }}
{{ include "steppin.role" (dict "name" "steppin-reader" "rules" $rules.reader) }}
