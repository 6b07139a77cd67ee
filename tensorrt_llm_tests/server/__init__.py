"""What a client of the trtllm-serve at STREAMFIX_URL sees."""
