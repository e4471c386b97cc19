{{/*
steppin's annotations, from a map with the fields of a RolloutPin's spec.

`if`, `with` and `default` all take 0 and false for "not set", which would drop a pin of 0 and
ship the release unpinned. Here only null and "" mean that.
*/}}
{{- define "steppin.annotations" -}}
{{- $pin := . | default dict }}
{{- $annotations := dict }}
{{- $known := list "pauseAtStep" "pauseAt" "stepNames" "forImages" "approved" "retry" "expediteRollback" "suspend" }}
{{- range $field, $value := $pin }}
  {{- if not (has $field $known) }}
    {{- fail (printf "%s is not a field of a pin. Use %s." $field (join ", " $known)) }}
  {{- end }}
  {{- $text := "" }}
  {{- if and (eq $field "approved") (kindIs "map" $value) }}
    {{- if $value }}
      {{- $text = printf "%v %s" $value.pin (join " " $value.images) }}
    {{- end }}
    {{- with $value.template }}
      {{- $text = printf "%s template=%s" $text . }}
    {{- end }}
  {{- else if kindIs "map" $value }}
    {{- $names := list }}
    {{- range $name, $step := $value }}
      {{- $names = append $names (printf "%s=%v" $name $step) }}
    {{- end }}
    {{- $text = join "," $names }}
  {{- else if kindIs "slice" $value }}
    {{- $text = join "," $value }}
  {{- else if not (kindIs "invalid" $value) }}
    {{- $text = toString $value }}
  {{- end }}
  {{- if ne $text "" }}
    {{- $_ := set $annotations (printf "steppin.dev/%s" $field) $text }}
  {{- end }}
{{- end }}
{{- if $annotations }}
  {{- toYaml $annotations }}
{{- end }}
{{- end }}
