# A change of the ConfigMap, here or on the cluster, restarts the Deployment that mounts it.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: reloader
spec:
  clusterSelector:
    matchLabels: {env: staging}
  reloader: true
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: reloader}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: reloader
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: reloader, name: settings}
    data:
      logLevel: info
  web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: reloader, name: web}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: web}
      template:
        metadata:
          labels: {app: web}
        spec:
          containers:
          - name: web
            image: nginx
            volumeMounts:
            - {name: settings, mountPath: /etc/web}
          volumes:
          - {name: settings, configMap: {name: settings}}
