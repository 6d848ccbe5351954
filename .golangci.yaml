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
  exclusions:
    presets:
      - comments
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
