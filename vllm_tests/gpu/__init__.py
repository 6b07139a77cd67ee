"""The server tests against the installed `vllm serve` on the GPU of STREAMFIX_PROFILE."""
