name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        sessions: [reproduce lint tests, matrix]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run nox -s ${{ matrix.sessions }} -- --strict-sources
