"""A pytest plugin that runs the CPU sampler's tests on x86 too, where they skip."""


def pytest_itemcollected(item):
    if item.path.name == "test_cpu_sampler.py":
        item.parent.own_markers.clear()
