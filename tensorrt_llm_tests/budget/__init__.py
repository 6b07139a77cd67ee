"""The thinking budget."""
