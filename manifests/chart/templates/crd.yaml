{{- /* A template, because Helm never upgrades what is in crds/. */}}
{{- $crd := .Files.Get "generated/crd.yaml" | fromYaml }}
{{- /* Deleting the CRD would delete every RolloutPin, with its history. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{ include "steppin.object" (list $ $crd) }}
