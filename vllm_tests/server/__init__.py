"""What a client of `vllm serve` sees: the one at STREAMFIX_URL, or else one on the CPU."""
