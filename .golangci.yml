version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        helm-in-one-package:
          files: ["**/cmd/**", "**/pkg/**", "**/internal/**", "**/services/**", "!**/services/deployer/internal/helm/**", "!**/test/**"]
          deny:
            - pkg: helm.sh/helm
              desc: only the deployer's helm package imports Helm, so that a move to its next major version stays small
        bridge-imports-no-other-service:
          files: ["**/services/bridge/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/services/bridge]
          deny: &services
            - pkg: github.com/tenderfleet/tender/services
              desc: services meet only through NATS, and only the commands that start them import them
        deployer-imports-no-other-service:
          files: ["**/services/deployer/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/services/deployer]
          deny: *services
        gateway-imports-no-other-service:
          files: ["**/services/gateway/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/services/gateway]
          deny: *services
        planner-imports-no-other-service:
          files: ["**/services/planner/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/services/planner]
          deny: *services
        sharder-imports-no-other-service:
          files: ["**/services/sharder/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/services/sharder]
          deny: *services
        status-imports-no-other-service:
          files: ["**/services/status/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/services/status]
          deny: *services
        shared-code-imports-no-service:
          files: ["**/internal/**", "!**/services/**", "!**/internal/cli/**", "!**/internal/host/**", "!**/internal/preflight/**", "!**/test/**"]
          deny: *services
        public-packages-stand-alone:
          files: ["**/pkg/api/**", "**/pkg/client/**", "!$test"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/internal/limits] # It has only numbers.
          deny:
            - pkg: github.com/tenderfleet/tender/internal
              desc: whoever imports pkg gets none of the product's dependencies
            - pkg: github.com/tenderfleet/tender/services
              desc: whoever imports pkg gets none of the product's dependencies
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tenderfleet/tender]
