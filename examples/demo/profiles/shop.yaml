apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: shop
spec:
  clusterSelector:
    matchExpressions:
    - {key: env, operator: In, values: [staging, production]}
  dependsOn: [database]
  helmCharts:
  - repositoryURL: http://charts.example
    repositoryName: demo
    chartName: webapp
    chartVersion: 1.0.0
    releaseName: storefront
    releaseNamespace: shop
    values: |
      database: orders
      site: {{ .Cluster.metadata.name }}
    valuesFrom:
    - {kind: ConfigMap, namespace: default, name: shop-values}
    options:
      wait: true
---
# An edit here upgrades the storefront, and touches nothing else.
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: shop-values
data:
  values.yaml: |
    replicas: 2
