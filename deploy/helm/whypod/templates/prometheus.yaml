{{- with .Values.prometheus.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "whypod.name" $ }}
  {{- include "whypod.metadata" $ | nindent 2 }}
    {{- range $key, $value := $.Values.prometheus.labels }}
    {{ $key | quote }}: {{ $value | quote }}
    {{- end }}
spec:
  {{- $.Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.prometheus.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "whypod.name" $ }}
  {{- include "whypod.metadata" $ | nindent 2 }}
    {{- range $key, $value := $.Values.prometheus.labels }}
    {{ $key | quote }}: {{ $value | quote }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "whypod.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    {{- $token := .tokenSecret }}
    {{- range list "http" "metrics" }}
    - port: {{ . }}
      # Otherwise the label `namespace` would be that of whypod's own pod.
      honorLabels: true
      authorization:
        credentials:
          name: {{ required "prometheus.podMonitor needs tokenSecret.name: a Secret with access.metrics_token." $token.name | quote }}
          key: {{ $token.key | quote }}
    {{- end }}
{{- end }}
{{- end }}
