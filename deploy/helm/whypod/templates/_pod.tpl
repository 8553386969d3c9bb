{{/* The pod template of either component. It takes a dict of root and component. */}}
{{- define "whypod.pod" -}}
{{- $root := .root -}}
{{- $values := $root.Values -}}
{{- $own := get $values .component -}}
{{- $serves := eq .component "api" -}}
{{- $standalone := eq $values.mode "standalone" -}}
{{- $collects := or $standalone (not $serves) -}}
{{- $port := ternary "http" "metrics" $serves -}}
{{- $secrets := dict -}}
{{- $kubeconfigs := ternary (list "/etc/whypod/local.kubeconfig") list $values.localCluster.enabled -}}
{{- range $values.kubeconfigSecrets -}}
  {{- $secret := dict "name" .name "key" (.key | default "kubeconfig") -}}
  {{- $path := printf "%s/%s" $secret.name $secret.key -}}
  {{- $_ := set $secrets $path $secret -}}
  {{- $kubeconfigs = append $kubeconfigs (print "/var/run/secrets/whypod/kubeconfigs/" $path) -}}
{{- end -}}
metadata:
  labels:
    {{- $labels := set (include "whypod.labels" $root | fromYaml) "app.kubernetes.io/component" .component }}
    {{- toYaml (merge $labels $own.podLabels) | nindent 4 }}
  annotations:
    {{- $checksum := include (print $root.Template.BasePath "/configmap.yaml") $root | sha256sum }}
    {{- toYaml (merge (dict "checksum/config" $checksum) $own.podAnnotations) | nindent 4 }}
spec:
  {{- if $collects }}
  serviceAccountName: {{ include "whypod.serviceAccount" $root | quote }}
  {{- end }}
  automountServiceAccountToken: {{ and $collects $values.localCluster.enabled }}
  # Otherwise a Service named whypod sets WHYPOD_PORT, and one named whypod-database WHYPOD_DATABASE_PORT.
  enableServiceLinks: false
  securityContext:
    {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- with $values.imagePullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key := list "initContainers" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
  {{- with get $own $key }}
  {{- toYaml (dict $key .) | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if not $own.affinity }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                {{- include "whypod.selector" $root | nindent 16 }}
                app.kubernetes.io/component: {{ .component }}
  {{- end }}
  containers:
    - name: whypod
      image: {{ include "whypod.image" $root | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      {{- if $serves }}
      args: [serve, --port=8000{{ if not $collects }}, --no-collect{{ end }}]
      ports: [{name: http, containerPort: 8000}]
      {{- else }}
      args: [collect, --port=8001]
      ports: [{name: metrics, containerPort: 8001}]
      {{- end }}
      env:
        - {name: WHYPOD_CONFIG, value: /etc/whypod/config.yaml}
        {{- if $collects }}
        - {name: KUBECONFIG, value: {{ join ":" $kubeconfigs | quote }}}
        {{- end }}
        {{- include "whypod.databaseVariables" $root | trim | nindent 8 }}
        {{- with $values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $values.envFrom }}
      envFrom:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      # Nothing answers while it waits for PostgreSQL, or for another replica's migration.
      startupProbe:
        httpGet: {path: /healthz, port: {{ $port }}}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 300
      livenessProbe:
        httpGet: {path: /healthz, port: {{ $port }}}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: {{ $port }}}
        timeoutSeconds: 10
      {{- if not $collects }}
      # Requests still arrive until the Service has dropped the pod.
      lifecycle:
        preStop:
          exec: {command: [sleep, "5"]}
      {{- end }}
      resources:
        {{- toYaml $own.resources | nindent 8 }}
      securityContext:
        {{- toYaml $values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: config, mountPath: /etc/whypod, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if $standalone }}
        - {name: data, mountPath: /var/lib/whypod}
        {{- end }}
        {{- if $values.database.passwordSecret.name }}
        - {name: database, mountPath: /var/run/secrets/whypod/database, readOnly: true}
        {{- end }}
        {{- if and $collects $secrets }}
        - {name: kubeconfigs, mountPath: /var/run/secrets/whypod/kubeconfigs, readOnly: true}
        {{- end }}
        {{- with $values.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ include "whypod.name" $root }}}
    - name: tmp
      emptyDir: {}
    {{- if $standalone }}
    - name: data
      {{- if $values.persistence.enabled }}
      persistentVolumeClaim: {claimName: {{ $values.persistence.existingClaim | default (include "whypod.name" $root) | quote }}}
      {{- else }}
      emptyDir: {}
      {{- end }}
    {{- end }}
    {{- if $values.database.passwordSecret.name }}
    - name: database
      secret:
        defaultMode: 288 # 0440
        secretName: {{ $values.database.passwordSecret.name | quote }}
        items: [{key: {{ $values.database.passwordSecret.key | quote }}, path: password}]
    {{- end }}
    {{- if and $collects $secrets }}
    # By key, so that a misspelt one stops the pod. whypod would pass over a missing file, as kubectl does.
    - name: kubeconfigs
      projected:
        defaultMode: 288 # 0440
        sources:
          {{- range $path, $secret := $secrets }}
          - secret:
              name: {{ $secret.name | quote }}
              items: [{key: {{ $secret.key | quote }}, path: {{ $path | quote }}}]
          {{- end }}
    {{- end }}
    {{- with $values.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}

{{- define "whypod.databaseVariables" -}}
{{- with .Values.database }}
- name: WHYPOD_DATABASE_URL
  {{- if .urlSecret.name }}
  valueFrom:
    secretKeyRef: {{ toJson .urlSecret }}
  {{- else }}
  value: {{ .url | default "sqlite:////var/lib/whypod/whypod.db" | quote }}
  {{- end }}
{{- if .passwordSecret.name }}
- {name: WHYPOD_DATABASE_PASSWORD_FILE, value: /var/run/secrets/whypod/database/password}
{{- end }}
{{- end }}
{{- end -}}
