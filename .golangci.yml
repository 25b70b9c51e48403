version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    # Imports lead towards protocol. Connectors and the runner meet on the wire.
    depguard:
      rules:
        protocol:
          files: ["${base-path}/protocol/**", "!$test"]
          deny:
            - pkg: github.com/lighterdata/lighter/connectors
            - pkg: github.com/lighterdata/lighter/runner
        connectors:
          files: ["${base-path}/connectors/**"]
          deny:
            - pkg: github.com/lighterdata/lighter/runner
        runner:
          files: ["${base-path}/runner/internal/**", "!$test"]
          deny:
            - pkg: github.com/lighterdata/lighter/connectors
              desc: only runner/main.go imports connectors
        engine:
          files: ["${base-path}/runner/internal/engine/**", "!$test"]
          deny:
            - pkg: github.com/lighterdata/lighter/runner/internal/launch/
              desc: the engine knows no one launcher
            - pkg: github.com/lighterdata/lighter/runner/internal/store/
              desc: the engine knows no one store
            - pkg: github.com/lighterdata/lighter/runner/internal/cli
            - pkg: github.com/lighterdata/lighter/runner/internal/adapt/singer
              desc: the Singer adapter is a launcher
        core:
          files: ["${base-path}/runner/internal/{relay,state,plan,connector}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/lighterdata/lighter/runner/internal/adapt/airbyte/cdk
          deny:
            - pkg: github.com/lighterdata/lighter/runner/internal/adapt/
              desc: adapters are built on these packages, and the engine chooses them
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # The option is that of JSON v2, which staticcheck does not know yet.
      - linters: [staticcheck]
        text: "SA5008: invalid appearance of unknown `embed` tag option"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lighterdata/lighter]
