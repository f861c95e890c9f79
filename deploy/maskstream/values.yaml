image:
  # Where you pushed the images: <prefix>-frontend, <prefix>-worker-cpu and <prefix>-worker-cuda.
  prefix: maskstream
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

auth:
  # With false, anyone who reaches the Service may use it.
  enabled: true
  # A Secret whose `api-keys` holds comma-separated keys. Without one, the chart makes a key and keeps it across upgrades.
  existingSecret: ""

# Environment for frontends and workers alike, such as MASKSTREAM_MAX_SESSIONS: 500.
env: {}

frontend:
  replicas: 2
  # Uploads and exports pass through this much temporary disk.
  scratchSize: 8Gi
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []

worker:
  # Left out of the Deployment when autoscaling is on.
  replicas: 1
  # A whole image reference, such as one with the models baked in.
  image: ""
  gpu:
    enabled: false
    resource: nvidia.com/gpu
    runtimeClassName: ""
  cache:
    # A claim that keeps the downloaded and compiled models. Without one, each new pod starts from nothing.
    existingClaim: ""
  # The longest that downloading, loading and compiling may take.
  startupSeconds: 900
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 6Gi}
  nodeSelector: {}
  tolerations: []

redis:
  bundled:
    enabled: true
    image: redis:7.4.2-alpine
    # A Secret whose `password` is safe in a URL. Without one, the chart makes it and keeps it across upgrades.
    existingSecret: ""
    maxmemory: 3gb
    storage: 16Gi
    storageClassName: ""
    resources:
      requests: {cpu: 250m, memory: 4Gi}
      # Rewriting the log forks the process, so leave room above maxmemory.
      limits: {memory: 6Gi}
  external:
    # A Secret whose `url` is redis:// or rediss://. Autoscaling also reads its `address` (host:port) and `password`.
    existingSecret: ""
    # For KEDA, which takes no URL: more of its trigger's metadata, such as enableTLS, username or databaseIndex.
    trigger: {}

# Needs KEDA.
autoscaling:
  enabled: false
  minReplicas: 0
  maxReplicas: 10
  # Files with work left, plus open live streams, that one worker should carry.
  sessionsPerWorker: 2
  # How long an idle worker is kept. Starting another means loading the models again.
  cooldownSeconds: 300

disruptionBudgets:
  enabled: true

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call the frontends. Empty means anyone.
  callers: []
  # Where Prometheus and KEDA run.
  monitoringNamespace: monitoring
  kedaNamespace: keda

ingress:
  enabled: false
  className: nginx
  host: ""
  # gRPC needs a host of its own, and TLS. Empty means HTTP only.
  grpcHost: ""
  # A certificate for both hosts.
  tlsSecret: ""
  # These are laid over the chart's annotations, which are ingress-nginx's.
  annotations: {}
  grpcAnnotations: {}

monitoring:
  # The first two need the Prometheus Operator; the third is a ConfigMap for Grafana's sidecar.
  serviceMonitor: false
  alerts: false
  dashboard: false
  # Labels by which your Prometheus selects monitors and rules.
  labels: {}
