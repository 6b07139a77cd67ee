"""What the nox sessions run, apart from the `streamfix` command itself."""
