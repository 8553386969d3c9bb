{{- $standalone := eq .Values.mode "standalone" }}
{{- $components := dict "standalone" (list "api") "replicated" (list "api" "collector") "collector" (list "collector") }}
{{- range $component := get $components .Values.mode }}
{{- $own := get $.Values $component }}
{{- $name := print (include "whypod.name" $) (ternary "" "-collector" (eq $component "api")) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  {{- include "whypod.metadata" $ | nindent 2 }}
spec:
  {{- if $standalone }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ $own.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "whypod.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    {{- include "whypod.pod" (dict "root" $ "component" $component) | nindent 4 }}
{{- if $own.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  {{- include "whypod.metadata" $ | nindent 2 }}
spec:
  maxUnavailable: {{ $own.podDisruptionBudget.maxUnavailable }}
  # With the database down no pod is ready, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "whypod.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
{{- end }}
{{- end }}
