# These need a server or a GPU, so they run only when named.
collect_ignore = ["server", "gpu"]


def pytest_configure(config):
    config.addinivalue_line("markers", "model: runs a real language model, for about a minute")
    config.addinivalue_line("markers", "cpu_only: how upstream marks a test that needs no GPU")
