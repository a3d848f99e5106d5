# The Secret registry has the keys username, password and ca.crt. A new 1.x is found within five minutes.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: oci
spec:
  clusterSelector:
    matchLabels: {env: staging}
  helmCharts:
  - repositoryURL: oci://registry.example/charts
    repositoryName: demo
    chartName: database
    chartVersion: 1.x
    releaseName: orders
    releaseNamespace: oci
    registryCredentialsConfig:
      credentials: {namespace: default, name: registry}
      ca: {namespace: default, name: registry}
