"""vLLM's own tests, run from the sdist with and without the patches."""
