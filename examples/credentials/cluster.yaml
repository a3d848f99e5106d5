# The Secret staging-sveltos-kubeconfig holds a token of a ServiceAccount that may ask for its own tokens.
# tender cluster add --create-service-account sets up all of this.
apiVersion: lib.projectsveltos.io/v1beta1
kind: SveltosCluster
metadata:
  namespace: default
  name: staging
  labels: {env: staging}
spec:
  tokenRequestRenewalOption:
    renewTokenRequestInterval: 1h
    tokenDuration: 48h
