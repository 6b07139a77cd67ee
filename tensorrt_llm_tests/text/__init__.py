"""The text, logprobs and parsed messages that a client receives."""
