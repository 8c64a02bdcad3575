# Required: the image built from the project's Dockerfile, such as registry.example.com/edgepick:0.2.0.
image: ""
imagePullSecrets: []  # names of Secrets

# Names of Secrets in the release's namespace. Both TLS ones are required, with tokens, clientCa or both.
secrets:
  tls: ""          # tls.crt and tls.key, which the proxy shows to clients
  internalTls: ""  # tls.crt, tls.key and ca.crt, which the proxy and the replicas show to each other
  tokens: ""       # tokens: the file for --token-file
  clientCa: ""     # ca.crt: clients must show a certificate from this authority
# Install without those. Any that are given are still used.
allowUnauthenticated: false

policy:
  configMap: ""  # if given, `name` is a key in it, and the replicas reload the policy when it changes
  name: default  # otherwise a rule's name, or default for the bundled policy

# Site ids and the replicas that they go to, from 0, whatever their hash.
pinnedSites: {}

replicas:
  count: 3
  # Decisions are made on one thread. The second core keeps gRPC's threads from getting it throttled.
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {cpu: "2", memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

proxy:
  image: haproxy:3.0
  count: 2
  threads: 2
  maxConnections: 10000  # from clients, for each proxy
  # Let clients share connections to a replica. That saves it memory and handshakes, but under overload
  # it can no longer tell a greedy client from the rest.
  shareConnections: false
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {cpu: "2", memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

service:
  type: ClusterIP
  port: 50051
  annotations: {}

# Only the proxy may reach a replica's gRPC port.
networkPolicy: true

# These need the Prometheus Operator.
monitoring:
  serviceMonitor: false
  alerts: ""  # a rule file's text: --set-file monitoring.alerts=deploy/monitoring/alerts.yaml
  labels: {}  # by which your Prometheus selects them
