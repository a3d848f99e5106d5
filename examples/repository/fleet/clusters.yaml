# The clusters' labels. Their credentials come from `tender cluster add`, and stay out of Git.
apiVersion: lib.projectsveltos.io/v1beta1
kind: SveltosCluster
metadata:
  name: staging
  labels: {env: staging}
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: SveltosCluster
metadata:
  name: production
  labels: {env: production}
