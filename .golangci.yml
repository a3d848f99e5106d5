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
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tenderfleet/tender]
