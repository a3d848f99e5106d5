# The value of the ConfigMap that has the release's name.
value: default
# The names of more ConfigMaps.
extra: []
# Adds a Deployment that is not ready until the test opens the gate of this name.
gate: ""
# Makes rendering fail with this message.
fail: ""
# Adds a Service. A port over 65535 is refused by the API server, after the ConfigMaps are written.
port: 0
