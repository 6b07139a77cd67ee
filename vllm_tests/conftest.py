# These need a server, a GPU or the whole sdist, so they run only when named.
collect_ignore = ["server", "gpu", "upstream"]
