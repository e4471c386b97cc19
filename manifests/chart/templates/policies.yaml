{{- $writers := .Values.pinWriters | default list }}
{{- $groups := .Values.breakGlassGroups | default list }}
{{- if and $groups (not $writers) }}
{{- fail "breakGlassGroups needs pinWriters: without, anyone suspends." }}
{{- end }}
{{- $lists := dict "writers" $writers "breakGlassGroups" $groups "namespaces" (.Values.watchNamespaces | default list | sortAlpha) }}
{{- range $object := include "steppin.generated" (list . "policies") | fromJsonArray }}
{{- if or $writers (ne $object.metadata.name "steppin-pin-writers") }}
{{- range $object.spec.variables }}
{{- if hasKey $lists .name }}
{{- $_ := set . "expression" (get $lists .name | toJson) }}
{{- end }}
{{- end }}
{{- $conditions := list }}
{{- range $object.spec.matchConditions }}
{{- if or $.Values.watchNamespaces (ne .name "in-a-chosen-namespace") }}
{{- $_ := set . "expression" (replace "[\"NAMESPACES\"]" (sortAlpha $.Values.watchNamespaces | toJson) .expression) }}
{{- $conditions = append $conditions . }}
{{- $_ := set $object.spec "matchConditions" $conditions }}
{{- end }}
{{- end }}
{{ include "steppin.object" (list $ $object) }}
{{- end }}
{{- end }}
