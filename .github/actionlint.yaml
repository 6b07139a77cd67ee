self-hosted-runner:
  labels: [h200, gb10]
