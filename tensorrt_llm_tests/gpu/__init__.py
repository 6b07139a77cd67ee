"""The installed TensorRT-LLM on the GPU of STREAMFIX_PROFILE."""
