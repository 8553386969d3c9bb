# standalone: one pod that collects and serves, on SQLite.
# replicated: collectors and API replicas, on PostgreSQL.
# collector:  only collectors, which write to the PostgreSQL of a whypod elsewhere.
mode: standalone

image:
  repository: whypod
  tag: "" # The chart's appVersion if empty.
  digest: "" # Wins over the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

# The cluster that the chart is installed in. When not enabled, whypod gets no rights there.
localCluster:
  enabled: true
  # History is kept by this name, and fixes pass it to `kubectl --context`. "in-cluster" if empty.
  name: ""

# Secrets with a self-contained kubeconfig each, as {name, key}. The key defaults to "kubeconfig".
kubeconfigSecrets: []

# PostgreSQL: either url, with passwordSecret if it needs one, or urlSecret.
database:
  url: "" # Without a password: postgresql://whypod@db.example/whypod
  passwordSecret: {name: "", key: password}
  urlSecret: {name: "", key: url}

# whypod's config file. It goes into a ConfigMap, so give secrets through env or envFrom.
# access.tokens is true unless you set it, or access.anonymous.
config:
  log_format: json

# The text of a KubeSchedulerConfiguration file, by the name of its cluster: --set-file schedulerConfigs.prod=FILE
schedulerConfigs: {}

# For every whypod container, in Kubernetes' own form.
env: []
envFrom: []
volumes: []
volumeMounts: []

# In standalone mode, these describe the one pod.
api:
  replicas: 2
  # The limits decide how many processes serve in a pod, unless config.processes is set. 2Gi holds one, 3Gi two.
  resources:
    requests: {cpu: 250m, memory: 768Mi}
    limits: {memory: 2Gi}
  podDisruptionBudget: {enabled: false, maxUnavailable: 1}
  podAnnotations: {}
  podLabels: {}
  initContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {} # If empty, replicas prefer different nodes.
  topologySpreadConstraints: []
  priorityClassName: ""

collector:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}
  podDisruptionBudget: {enabled: false, maxUnavailable: 1}
  podAnnotations: {}
  podLabels: {}
  initContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""

# SQLite's volume in standalone mode. When not enabled, history and tokens end with the pod.
persistence:
  enabled: true
  size: 10Gi
  storageClassName: ""
  existingClaim: ""

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecretName: ""
  annotations: {}

# Objects of the Prometheus Operator, whose CRDs must be installed.
prometheus:
  labels: {} # On both objects, for your Prometheus to select them by.
  rules: {enabled: false} # Those of alerts.yaml.
  podMonitor:
    enabled: false
    tokenSecret: {name: "", key: WHYPOD_ACCESS__METRICS_TOKEN}

# Only pods that collect use it.
serviceAccount:
  create: true
  name: ""
  annotations: {}

rbac:
  create: true

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
