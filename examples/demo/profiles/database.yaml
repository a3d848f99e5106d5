apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: database
spec:
  dependsOn: [baseline]
  helmCharts:
  - repositoryURL: http://charts.example
    repositoryName: demo
    chartName: database
    chartVersion: 1.0.0
    releaseName: orders
    releaseNamespace: shop
    options:
      wait: true
