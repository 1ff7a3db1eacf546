# The release workflow calls this one after it has built the archives, and before it publishes them.
name: Test the release

on:
  workflow_call:
    inputs:
      plan:
        description: The release's manifest, which dist passes to every custom job
        required: true
        type: string

permissions:
  contents: read

jobs:
  source:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Build with the minimum Rust version
        run: |
          minimum=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$minimum" --profile minimal
          cargo "+$minimum" check --locked
      - run: cargo test --locked

  archive:
    strategy:
      matrix: ${{ fromJson(inputs.plan).ci.github.artifacts_matrix }}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: artifacts-build-local-${{ join(matrix.targets, '_') }}
          path: target/distrib
      - name: Take a DAG to main with the archive's binary
        run: |
          if [ "$RUNNER_OS" = Windows ]; then
            unzip target/distrib/*.zip -d target/distrib
            binary=target/distrib/agentflow.exe
          else
            tar -xzf target/distrib/*.tar.gz -C target/distrib --strip-components 1
            binary=target/distrib/agentflow
          fi
          cargo run --locked --example smoke -- "$binary"
