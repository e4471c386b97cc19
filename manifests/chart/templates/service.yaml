apiVersion: v1
kind: Service
{{ include "steppin.metadata" (list $ "steppin" .Release.Namespace) }}
spec:
  selector:
    {{- include "steppin.labels" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "steppin.metadata" (list $ "steppin" .Release.Namespace) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "steppin.labels" . | nindent 6 }}
