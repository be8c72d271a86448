# This workflow has not run yet. actionlint checks it, in tests/timers/test_macos.py.
name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Quick tests
        run: packaging/test --quick
        env:
          CI: ""  # Or a test that is for Linux alone would fail instead of skipping.
      - name: A round trip through the real launchd
        if: ${{ !cancelled() }}
        run: .venv/bin/pytest -q tests/timers/real_launchd.py
