{{- if and (eq .Values.mode "standalone") .Values.persistence.enabled (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "whypod.name" . }}
  {{- include "whypod.metadata" . | nindent 2 }}
  annotations:
    # History cannot be collected again, so it outlives an uninstall and a change of mode.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size | quote }}}
{{- end }}
