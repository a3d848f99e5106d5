apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: lua
spec:
  clusterSelector:
    matchLabels: {env: staging}
  templateResourceRefs:
  - identifier: Team
    resource: {apiVersion: v1, kind: ConfigMap, namespace: default, name: lua-team}
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: lua}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: lua-team
data:
  name: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: lua
  annotations: {projectsveltos.io/lua: ok}
data:
  account.lua: |
    function evaluate()
      local team = getResource(resources, "Team").data.name
      local account = {apiVersion = "v1", kind = "ServiceAccount", metadata = {namespace = "lua", name = team}}
      return {resources = require("json").encode(account)}
    end
