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
