{{- if ne .Values.mode "collector" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "whypod.name" . }}
  {{- include "whypod.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  ports: [{name: http, port: {{ .Values.service.port }}, targetPort: http}]
  selector:
    {{- include "whypod.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
{{- end }}
