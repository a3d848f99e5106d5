# An install or upgrade that is not ready in two minutes is undone. The release legacy goes, whoever installed it.
# The chart needs a priority class from ../demo/profiles/baseline.yaml.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: helm-options
spec:
  clusterSelector:
    matchLabels: {env: staging}
  dependsOn: [baseline]
  helmCharts:
  - repositoryURL: http://charts.example
    repositoryName: demo
    chartName: database
    chartVersion: 1.0.0
    releaseName: orders
    releaseNamespace: helm-options
    options:
      atomic: true
      timeout: 2m
      labels: {team: shop}
      upgradeOptions: {maxHistory: 5}
      uninstallOptions: {keepHistory: true}
  - repositoryURL: http://charts.example
    releaseName: legacy
    releaseNamespace: helm-options
    helmChartAction: Uninstall
