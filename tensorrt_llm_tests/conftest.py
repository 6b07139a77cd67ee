# These need a server or a GPU, so they run only when named.
collect_ignore = ["server", "gpu"]
