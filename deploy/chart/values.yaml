# allInOne: one pod runs NATS and every service, on a volume.
# services: each service has its own Deployment, on a NATS cluster.
mode: allInOne

# Build it from deploy/Dockerfile, and push it where the nodes can pull it.
image: tender:latest
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# These reach every pod of Tender's, the shards' workers too. Each flag has a variable: TENDER_ALLOW_EXEC is --allow-exec.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []

# How often each chart repository is asked for newer versions, which `tender get releases` shows. 0 asks none.
chartCheckInterval: 1h

# Docker credential helpers that the planner may run, for a cloud's registry. The image must have docker-credential-NAME.
# Each is {name: ecr-login, registries: [HOST/FOLDER]}. Add tenants: [NAMESPACE/NAME] or reviewers: true to let those use it too.
credentialHelpers: []

# The hosts and networks where tenants' charts and sources may be besides the public internet, such as git.corp.example or 10.1.0.0/16.
tenantSources: []

# The address at which people reach the dashboard, such as https://tender.example.com. Alerts link to it.
# Without it they link to port 8080 of the reader's machine, which works with `kubectl port-forward`.
dashboardURL: ""

# How long an add-on must be down or up again, or a health check unknown, before that is told. A rollout gets five times as long.
alertDelay: 2m

# The volume of the all-in-one pod, or of each NATS node.
storage:
  size: 10Gi
  className: ""
  # A Secret whose "key", of letters and digits, encrypts the store. Without it the all-in-one pod keeps a key on its volume,
  # and the NATS nodes do not encrypt. Set it before the first install, and never change it.
  keySecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for the gateway and the chart's NATS. Without it both speak in the clear.
  existingSecret: ""

# The way in for the agents of clusters in pull mode.
expose:
  # Ingress or HTTPRoute. Empty makes neither.
  kind: ""
  host: ""
  # / also exposes the dashboard and the API, and /metrics, which asks for no token.
  paths: [/agent]
  annotations: {}
  # For an Ingress: its class, and a Secret with the host's certificate.
  ingressClassName: ""
  tlsSecret: ""
  # For an HTTPRoute: the Gateways to attach to.
  parentRefs: []

# Limit who may connect to Tender's pods. Each list has peers, as in a NetworkPolicy's "from".
networkPolicy:
  enabled: false
  # Empty allows everybody.
  gatewayFrom: []
  # Besides Tender's own pods.
  natsFrom: []
  metricsFrom: []

allInOne:
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 3Gi}

planner:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}
# The workers of the clusters that have no shard key. The shards' workers get the same resources and grace.
deployer:
  # null leaves the number to an autoscaler.
  replicas: 2
  # How long a worker that is stopped may finish what it has begun.
  shutdownGraceSeconds: 30
  # The processes that render can take 1.5 GiB together, when several bad charts come at once.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}
status:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
gateway:
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    # The largest event takes several times its 64 MiB on its way through.
    limits: {memory: 1Gi}
sharder:
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 1Gi}

# The bridge makes this cluster the management cluster: profiles and clusters are then applied with kubectl.
bridge:
  enabled: false
  # Install and upgrade the CRDs with the release. An uninstall leaves them.
  crds: true
  # The same for the CRD of ClusterGroups. Leave it off where Rancher Fleet runs.
  clusterGroupCRD: false
  # Make this cluster the target mgmt/mgmt, which deploymentType: Local needs. This binds the bridge to cluster-admin.
  registerManagementCluster: true
  # Without that binding: more RBAC rules, to read what templateResourceRefs names.
  extraRules: []
  # Without that binding: the namespace of Flux's source controller, such as flux-system, to read its artifacts.
  fluxNamespace: ""
  # Take only the clusters with these labels, and leave the others to Sveltos.
  clusterSelector: ""
  # Write ClusterSummaries and ClusterConfigurations.
  summaries: true
  # Let only admins write profiles without a tenant's labels, and nobody with another's. It needs Kubernetes 1.30.
  tenantPolicy: false
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

shards:
  # Keep a Deployment of workers for each shard key in use. Without it and the bridge, Tender gets no access to this cluster.
  enabled: true
  # Patches for those Deployments. Each value is {patch, target}, as a map or as text. They apply in the order of their keys.
  patches: {}

nats:
  # With mode: services, a NATS cluster of your own, version 2.12 or later. Without it the chart runs three nodes.
  url: ""
  # A Secret with the credentials: its keys become variables, such as TENDER_NATS_TOKEN, and files in /etc/tender/nats.
  # Without it the chart makes a token.
  existingSecret: ""
  # A Secret whose key "password" the chart's nodes show each other. Without it the chart makes one.
  existingRouteSecret: ""
  image: nats:2.15.3-alpine
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
