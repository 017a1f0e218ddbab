version: "2"
run:
  build-tags: [browser, kubelet, node, prometheus]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        real-parts:
          deny:
            - {pkg: k8s.io/client-go/kubernetes/fake, desc: test against a real API server}
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client/fake, desc: test against a real API server}
        small-sidecar:
          files: ["**/sidecar/**", "**/cmd/regatta-sidecar/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: the sidecar holds no Kubernetes client}
            - {pkg: k8s.io/api/, desc: the sidecar stays small}
            - {pkg: github.com/regatta-dev/regatta/internal/tracing, desc: the sidecar stays small}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/regatta-dev/regatta]
