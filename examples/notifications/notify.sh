#!/usr/bin/env bash
# Runs a command for each hold, stall and override, with {"text": "..."} on its standard input.
#   notify.sh curl --silent --show-error --fail --json @- "$SLACK_WEBHOOK"
set -euo pipefail

# An Event that expires is sent again, as DELETED.
format='{{if eq .type "ADDED"}}{{with .object}}
  {{- if or (eq .type "Warning") (eq .reason "Held" "PinOverridden")}}
    {{- $of := .involvedObject -}}
    {"text": {{printf "%s/%s %s: %s" $of.namespace $of.name .reason .message | printf "%q"}}}{{"\n"}}
  {{- end}}
{{- end}}{{end}}'

# The API server ends a watch from time to time.
while :; do
  kubectl get events --all-namespaces --field-selector source=steppin \
    --watch-only --output-watch-events --output go-template="$format" |
    while read -r message; do
      "$@" <<<"$message" || echo "Could not send $message" >&2
    done
done
