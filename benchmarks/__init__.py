"""Timings of the unpatched and the patched code, side by side."""
