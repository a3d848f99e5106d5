package sandbox

import "fmt"

// egressConfig has an API server send its calls to webhooks and aggregated APIs to a socket that nobody serves. They
// would otherwise go to a Service's address, which is none of this machine's. The path is relative to the server's
// working directory, since a socket's may have only about 100 bytes.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport:
      uds: {udsName: %s}
`

// DeadEnd is the socket that such a call fails to dial.
const DeadEnd = "dead-end.sock"

func deadEndConfig() []byte { return fmt.Appendf(nil, egressConfig, DeadEnd) }
