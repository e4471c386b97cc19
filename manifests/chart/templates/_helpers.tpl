{{/*
`helm upgrade --reuse-values` brings no default of a newer chart, so every template does without
the values that an earlier version lacked.
*/}}

{{/* Names are fixed, whatever the release is called: a cluster has one steppin. */}}
{{- define "steppin.labels" -}}
app.kubernetes.io/name: steppin
{{- end }}

{{/*
Takes the context, a name, a namespace (empty for a cluster-scoped object) and any maps of further
labels. Where labels clash, steppin's own win, and commonLabels lose.
*/}}
{{- define "steppin.metadata" -}}
{{- $labels := include "steppin.labels" . | fromYaml }}
{{- range append (slice . 3) (first .).Values.commonLabels }}
{{- $labels = merge $labels (default dict .) }}
{{- end -}}
metadata:
  name: {{ index . 1 }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- toYaml $labels | nindent 4 }}
{{- end }}

{{/* Takes the context and a generated object. Gives it as YAML, with commonLabels. */}}
{{- define "steppin.object" -}}
{{- with (first .).Values.commonLabels }}
{{- $_ := merge (last $).metadata (dict "labels" (omit . "app.kubernetes.io/name")) }}
{{- end -}}
---
{{ toYaml (last .) }}
{{- end }}

{{/* The users of Argo Rollouts, as JSON. */}}
{{- define "steppin.argoIdentities" -}}
{{ prepend (default list .Values.otherArgoIdentities) .Values.argoIdentity | uniq | toJson }}
{{- end }}

{{/* Takes the context and the name of a generated list of objects. Gives it as JSON. */}}
{{- define "steppin.generated" -}}
{{- $root := first . }}
{{- $root.Files.Get (printf "generated/%s.yaml" (last .)) | fromYamlArray | toJson
  | replace "RELEASE_NAMESPACE" $root.Release.Namespace
  | replace "ARGO_IDENTITY" (include "steppin.argoIdentities" $root | fromJsonArray | join "', '") }}
{{- end }}

{{- define "steppin.role" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}Role{{ else }}ClusterRole{{ end }}
{{ include "steppin.metadata" (list .root .name .namespace .labels) }}
rules:
{{ toYaml .rules }}
{{- end }}

{{- define "steppin.binding" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
{{ include "steppin.metadata" (list .root .name .namespace) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind }}
  name: {{ .role | default .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default "steppin" }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
