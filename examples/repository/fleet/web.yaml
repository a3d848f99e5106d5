apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web
spec:
  clusterSelector:
    matchExpressions:
    - {key: env, operator: In, values: [staging, production]}
  helmCharts:
  # `tender follow fleet` stores this repository as the GitRepository default/fleet.
  - repositoryURL: gitrepository://default/fleet/charts/web
    releaseNamespace: web
    releaseName: web
    # Later values win.
    valuesFrom:
    - {kind: GitRepository, namespace: default, name: fleet, path: values/common.yaml}
    - {kind: GitRepository, namespace: default, name: fleet, path: "values/{{ .Cluster.metadata.name }}.yaml", optional: true}
    - {kind: GitRepository, namespace: default, name: fleet, path: values/secret.sops.yaml, optional: true}
