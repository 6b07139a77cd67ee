"""What the tests share: scripted engines, tokenizers, oracles and cases."""
