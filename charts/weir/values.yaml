# docs/kubernetes.md explains these values.

# Build the image from the repository's Dockerfile. The tag is the chart's appVersion unless you set it.
image: { repository: weir, tag: "", pullPolicy: IfNotPresent }
imagePullSecrets: []
replicas: 2

# The name of the weir cluster, which is part of its topics' names. It is not the Kubernetes namespace.
namespace: json-streams
environment: ""

kafka:
  bootstrapServers: kafka:9092
  securityProtocol: ""
  saslMechanism: ""
  # An existing Secret. Its keys `username` and `password` sign in, and all its keys are files in /etc/weir/kafka.
  secret: ""
  # For so long a pod that is away keeps its partitions, and nothing reads them.
  sessionTimeoutSeconds: 60

otlp:
  grpc: ""
  http: ""
  # An existing Secret. Its key `headers` is `name=value,name=value`, and all its keys are files in /etc/weir/otlp.
  secret: ""

admin:
  port: 8080
  # An existing Secret with the key `token`. Without one the console is closed.
  secret: ""

# More of the config file, in HOCON. It comes last, so it overrides the rest.
config: ""
# More environment variables, as a container has them. `config` can read them with ${NAME}.
env: []

shutdownGraceSeconds: 20
storage: { size: 20Gi, className: "" }
resources:
  requests: { cpu: "1", memory: 2Gi }
  # weir takes its memory budgets from this limit.
  limits: { memory: 2Gi }

disruptionBudget: { enabled: true, maxUnavailable: 1 }
# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
serviceMonitor: { enabled: false, interval: 15s, labels: {} }
alerts: { enabled: false, labels: {} }
# A ConfigMap for Grafana's dashboard sidecar.
dashboards: { enabled: false, labels: { grafana_dashboard: "1" } }
# It needs KEDA, and a Prometheus that has weir's metrics. It takes the place of `replicas`.
autoscaling:
  enabled: false
  prometheusUrl: ""
  # Set it if that Prometheus has several weir clusters with this `namespace`.
  query: ""
  minReplicas: 2
  maxReplicas: 10
  # Scaling moves state, so a pod goes only when it has not been needed for this long.
  scaleDownDelaySeconds: 900

serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
