# The checks of every pull request, and each night the long runs as well.
name: CI

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ contains(fromJSON('["schedule", "workflow_dispatch"]'), github.event_name) && 240 || 45 }}
    # The script wants root on Debian, and the tests on a real node make network namespaces and run containers.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/rondo
            /usr/local/cargo/registry
            target
          key: ci-${{ hashFiles('Cargo.lock') }}
          restore-keys: ci-
      - run: .ci/run ${{ contains(fromJSON('["schedule", "workflow_dispatch"]'), github.event_name) && '--full' || '' }}
