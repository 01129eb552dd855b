import gc

from hypothesis import HealthCheck, settings

# Seeded and quick by default; `--hypothesis-profile thorough` searches longer and at random.
shared = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("quick", shared, max_examples=30, derandomize=True)
settings.register_profile("thorough", shared, max_examples=2000, derandomize=False)
settings.load_profile("quick")

# The first compiles the large kernels into the cache. Meanwhile other workers have tests that need
# none of those, and so do not compile them too.
FIRST = ("test_quickstart_learns_penguins", "stress/test_cache.py", "test_typing.py")


def pytest_collection_modifyitems(items):
    def turn(item):
        return next((at for at, name in enumerate(FIRST) if name in item.nodeid), len(FIRST))

    items.sort(key=turn)


def pytest_collection_finish():
    """With every library imported, the collector would go through millions of objects each time."""
    gc.freeze()
    gc.set_threshold(20_000)
