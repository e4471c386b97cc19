{{- with .Values.propose }}
{{- if .enabled }}
{{- $home := $.Release.Namespace }}
{{- /* A name of its own keeps its pod out of steppin's Service. */}}
{{- $labels := dict "app.kubernetes.io/name" "steppin-propose" }}
{{- $container := $.Files.Get "generated/propose.yaml" | fromYaml }}
{{- $repository := dict "name" "REPOSITORY" "value" (required "propose.repository is needed" .repository) }}
{{- $forge := compact (list (and .forge (print "--forge=" .forge))) }}
{{- $container = merge (dict
  "image" (required "propose.image is needed, since the controller's image has no git" .image)
  "args" (concat $container.args $forge (default list .extraArgs))
  "env" (concat $container.env (list $repository) (default list .env))
  "volumeMounts" (concat $container.volumeMounts (default list .volumeMounts))
  ) $container (include "steppin.container" $ | fromYaml) }}
{{- $_ := set $container "resources" (default dict .resources) }}
{{- $token := dict "name" "token" "secret" (dict "secretName" (.tokenSecret | default "steppin-forge")) }}
{{- $pod := merge (dict
  "serviceAccountName" "steppin-propose"
  "containers" (list $container)
  "volumes" (concat (list (dict "name" "tmp" "emptyDir" dict) $token) (default list .volumes))
  ) (include "steppin.pod" $ | fromYaml) }}
apiVersion: v1
kind: ServiceAccount
{{ include "steppin.metadata" (list $ "steppin-propose" $home) }}
{{- range $.Values.watchNamespaces | default (list "") }}
{{ include "steppin.binding" (dict "root" $ "name" "steppin-propose" "namespace" . "roleKind" "ClusterRole" "role" "steppin-reader" "account" "steppin-propose") }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "steppin.metadata" (list $ "steppin-propose" $home) }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- toYaml $labels | nindent 6 }}
  template:
    metadata:
      {{- include "steppin.podMetadata" (list $ (deepCopy $labels)) | nindent 6 }}
    spec:
      {{- toYaml $pod | nindent 6 }}
{{- if $.Values.monitoring.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "steppin.metadata" (list $ "steppin-propose" $home $.Values.monitoring.labels) }}
spec:
  selector:
    matchLabels:
      {{- toYaml $labels | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- end }}
{{- end }}
