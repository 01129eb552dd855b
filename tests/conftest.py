from hypothesis import HealthCheck, settings

# Seeded and quick by default; `--hypothesis-profile thorough` searches longer and at random.
shared = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("quick", shared, max_examples=50, derandomize=True)
settings.register_profile("thorough", shared, max_examples=2000, derandomize=False)
settings.load_profile("quick")
