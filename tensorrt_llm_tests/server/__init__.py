"""What a client sees: of the trtllm-serve at STREAMFIX_URL, or else of the toy engine."""
