apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: remote-url
spec:
  clusterSelector:
    matchLabels: {env: staging}
  policyRefs:
  - remoteURL:
      url: https://downloads.example/install.yaml
      interval: 1h
