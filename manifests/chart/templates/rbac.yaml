{{- $rules := .Files.Get "generated/rules.yaml" | fromYaml }}
{{- $home := .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
{{ include "steppin.metadata" (list $ "steppin" $home) }}

{{ include "steppin.role" (dict "root" $ "name" "steppin" "rules" $rules.watched) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{ include "steppin.binding" (dict "root" $ "name" "steppin" "namespace" . "roleKind" "ClusterRole") }}
{{- end }}

{{- $onWebhooks := ternary $rules.readWebhooks $rules.patchWebhooks .Values.certManager.enabled }}
{{- $own := list
  (dict "name" "steppin-webhooks" "roleKind" "ClusterRole" "rules" $onWebhooks)
  (dict "name" "steppin-applications" "roleKind" "ClusterRole" "rules" $rules.applications)
  (dict "name" "steppin-leader-election" "namespace" $home "roleKind" "Role" "rules" $rules.lease) }}
{{- if not .Values.certManager.enabled }}
{{- $own = append $own (dict "name" "steppin-certificate" "namespace" $home "roleKind" "Role" "rules" $rules.secret) }}
{{- end }}
{{- range $own }}
{{- $role := set . "root" $ }}
{{ include "steppin.role" $role }}
{{ include "steppin.binding" $role }}
{{- end }}

{{- range list "view" "edit" }}
{{- $aggregated := dict (print "rbac.authorization.k8s.io/aggregate-to-" .) "true" }}
{{ include "steppin.role" (dict "root" $ "name" (print "steppin-" .) "labels" $aggregated "rules" (get $rules .)) }}
{{- end }}
{{ include "steppin.role" (dict "root" $ "name" "steppin-reader" "rules" $rules.reader) }}
