"""TensorRT-LLM's own tests, and our updates to them."""
