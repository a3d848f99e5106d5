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
    gocritic:
      enabled-checks: [initClause]
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        helm-in-one-package:
          files: ["**/cmd/**", "**/pkg/**", "**/internal/**", "**/services/**", "!**/internal/engine/helm/**", "!**/test/**"]
          deny:
            - pkg: helm.sh/helm
              desc: only the engine's helm package imports Helm, so that a move to its next major version stays small
        sigstore-in-one-package:
          files: ["$all", "!**/services/planner/internal/signature/**"]
          deny:
            - pkg: github.com/sigstore
              desc: only the planner's signature package imports Sigstore
        bridge-imports-no-other-service:
          files: ["**/services/bridge/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/services/bridge]
          deny: &services
            - pkg: github.com/tenderfleet/tender/services
              desc: services meet only through NATS, and only the commands that start them import them
        agent-imports-no-other-service:
          files: ["**/services/agent/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/services/agent]
          deny: *services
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
          files: ["**/internal/**", "!**/services/**", "!**/cmd/tender/**", "!**/test/**"]
          deny: *services
        engine-and-what-it-stands-on-know-no-nats:
          files: ["**/internal/{engine,content,progress,wire,admission,catalog,tenancy,redact,clock,limits,wording}/**", "**/internal/telemetry/*.go", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: &no-nats an engine must run without NATS}
            - {pkg: github.com/tenderfleet/tender/internal/auth, desc: *no-nats}
            - {pkg: github.com/tenderfleet/tender/internal/bus, desc: *no-nats}
            - {pkg: github.com/tenderfleet/tender/internal/client, desc: *no-nats}
            - {pkg: github.com/tenderfleet/tender/internal/connect, desc: *no-nats}
            - {pkg: github.com/tenderfleet/tender/internal/roster, desc: *no-nats}
            - {pkg: github.com/tenderfleet/tender/internal/store, desc: *no-nats}
        only-workers-import-the-engine:
          files: ["**/internal/**", "**/services/**", "!**/internal/engine/**", "!**/services/deployer/**", "!**/services/agent/**", "!**/planner/internal/simulation/**"]
          deny:
            - pkg: github.com/tenderfleet/tender/internal/engine
              desc: the engine lies above what the services share
        steps-know-no-schedule:
          files: ["**/internal/engine/{apply,check,helm,kube,readiness,render}/**"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/internal/engine/apply, github.com/tenderfleet/tender/internal/engine/fault, github.com/tenderfleet/tender/internal/engine/kube, github.com/tenderfleet/tender/internal/engine/ledger, github.com/tenderfleet/tender/internal/engine/render]
          deny:
            - pkg: github.com/tenderfleet/tender/internal/engine
              desc: a step returns a value, and neither calls its caller nor edits the record
        schedule-is-pure:
          files: ["**/internal/engine/{schedule,record,ledger}/**", "!$test"]
          list-mode: lax
          allow: [github.com/tenderfleet/tender/internal/engine/ledger, github.com/tenderfleet/tender/internal/engine/record]
          deny:
            - {pkg: github.com/tenderfleet/tender/internal/engine, desc: &pure "the schedule, the record and the ledger do no I/O"}
            - {pkg: k8s.io/client-go, desc: *pure}
            - {pkg: net, desc: *pure}
            - {pkg: os, desc: *pure}
            - {pkg: sync, desc: *pure}
        public-packages-stand-alone:
          files: ["**/pkg/**", "!$test"]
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
