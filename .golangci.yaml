version: "2"
linters:
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      ignore-types: event\.Resource|yaml.*\.Kind
  exclusions:
    presets:
      - comments
    rules:
      # The end-to-end tests are written in the testbed's vocabulary.
      - path: _test\.go
        text: dot imports
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
