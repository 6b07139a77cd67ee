"""Tests of the modules that the patches add. They need no other part of TensorRT-LLM."""
