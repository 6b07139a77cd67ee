# The self-hosted runners build the images too: each is native to one platform, and has the disk
# that the base images need. A trigger does not protect them, since a fork's pull request can name
# them in any workflow; docs/testing.md says how to restrict them.
name: Images

on:
  workflow_dispatch:
    inputs:
      gpu:
        description: Run the GPU suites too
        type: boolean
        default: true

permissions:
  contents: read

jobs:
  image:
    runs-on: [self-hosted, "${{ matrix.profile }}"]
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        project: [tensorrt_llm, vllm]
        profile: [h200, gb10]
        include:
          - { profile: h200, platform: amd64 }
          - { profile: gb10, platform: arm64 }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run nox -s build-image test-image -- ${{ matrix.project }} --platform ${{ matrix.platform }}
      - if: inputs.gpu
        run: pipx run nox -s gpu -- ${{ matrix.project }} --profile ${{ matrix.profile }}
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
