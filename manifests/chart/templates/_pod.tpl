{{/* What the controller's pods and the chart's others have in common. */}}

{{/* Takes the context and the labels that select the pod. */}}
{{- define "steppin.podMetadata" -}}
{{- $values := (first .).Values -}}
labels:
  {{- merge (last .) (default dict $values.podLabels) (default dict $values.commonLabels) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "steppin.pod" -}}
{{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
serviceAccountName: steppin
securityContext:
  {{- mergeOverwrite $restricted (default dict .Values.podSecurityContext) | toYaml | nindent 2 }}
{{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "steppin.container" -}}
{{- $restricted := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  {{- mergeOverwrite $restricted (default dict .Values.securityContext) | toYaml | nindent 2 }}
{{- end }}
