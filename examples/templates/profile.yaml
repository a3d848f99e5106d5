# An edit of the cluster's labels, or of templates-team, renders this again.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: templates
spec:
  clusterSelector:
    matchLabels: {env: staging}
  templateResourceRefs:
  - identifier: Team
    resource: {apiVersion: v1, kind: ConfigMap, namespace: default, name: templates-team}
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: templates}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: templates-team
data:
  name: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: templates
  annotations: {projectsveltos.io/template: ok}
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: templates, name: settings}
    data:
      owner: {{ getField "Team" "data.name" }}-{{ .Cluster.metadata.labels.env }}
