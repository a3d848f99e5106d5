apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterGroup
metadata:
  namespace: default
  name: production
spec:
  selector:
    matchLabels: {env: production}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterGroup
metadata:
  namespace: default
  name: europe
spec:
  selector:
    matchLabels: {region: eu}
