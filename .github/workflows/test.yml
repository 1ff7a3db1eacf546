name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        # Git's bash on Windows, whose PATH has the `sh` that the tests' checks and agents are written for.
        shell: bash
    steps:
      - name: Check files out as they are stored
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: cargo test --locked --no-fail-fast
      - run: cargo run --locked --example smoke

  # Runs the macOS profile for real. The tests skip nothing here, so they fail if it does not confine.
  macos-sandbox:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: brew install gnupg git-lfs
      - name: Check that the probe accepts sandbox-exec
        run: cargo run --locked -- doctor | grep "Commands can be confined"
      - run: cargo test --locked --no-fail-fast "sandbox::"
