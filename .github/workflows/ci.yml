name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  PYTHON: python3 # the one that setup-python installs, not the system's

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.12", "3.13"]
        include:
          # 3.11 runs everything; the others run the fast tests and the smoke set.
          - python: "3.12"
            flags: --smoke
          - python: "3.13"
            flags: --smoke
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # Both runner images come with cargo.
      - run: scripts/check ${{ matrix.flags }}

  # This job has never run. It fails if the sandbox's self-test does not pass on macOS.
  macos-sandbox:
    runs-on: macos-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/check --fast tests/sandbox/test_rules.py
        env:
          EXPECT_SANDBOX: "1"

  fork:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # The fork runs without a network, which takes root. Root keeps the runner's tools.
      - run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" CI=true scripts/check --fork
