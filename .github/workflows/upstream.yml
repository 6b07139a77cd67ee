# Fails when a patch conflicts with upstream, or its test no longer runs there.
name: Upstream

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  status:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { project: tensorrt_llm, target: --ref=main }
          - { project: vllm, target: --ref=main }
          - { project: vllm, target: --release=latest }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run nox -s status -- ${{ matrix.project }} ${{ matrix.target }}
