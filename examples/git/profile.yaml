apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  namespace: default
  name: platform
spec:
  url: https://git.example/platform.git
  ref: {branch: master}
  interval: 1m
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: git
spec:
  clusterSelector:
    matchLabels: {env: staging}
  kustomizationRefs:
  - kind: GitRepository
    namespace: default
    name: platform
    path: overlays/{{ .Cluster.metadata.labels.env }}
