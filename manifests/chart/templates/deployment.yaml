apiVersion: apps/v1
kind: Deployment
{{ include "steppin.metadata" (list $ "steppin" .Release.Namespace) }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "steppin.labels" . | nindent 6 }}
  strategy:
    {{- if .Values.hostNetwork }}
    {{- /* A node has each port once, so a further pod may find no node. */}}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  template:
    metadata:
      {{- include "steppin.podMetadata" (list . (include "steppin.labels" . | fromYaml)) | nindent 6 }}
    spec:
      {{- include "steppin.pod" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "steppin.labels" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
        {{- end }}
      containers:
        - name: steppin
          {{- include "steppin.container" . | nindent 10 }}
          args:
            - run
            {{- range include "steppin.argoIdentities" . | fromJsonArray }}
            - {{ print "--argo-identity=" . | quote }}
            {{- end }}
            {{- range $flag, $port := dict "webhook-port" .Values.webhookPort "probe-port" .Values.metricsPort }}
            {{- with $port }}
            - --{{ $flag }}={{ . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --cert-dir=/etc/steppin/tls
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ .Values.webhookPort | default 9443 }}}
            - {name: metrics, containerPort: {{ .Values.metricsPort | default 8080 }}}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 3
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 2
      {{- if .Values.certManager.enabled }}
          volumeMounts:
            - {name: tls, mountPath: /etc/steppin/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: steppin-webhook-cert}
      {{- end }}
