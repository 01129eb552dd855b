"""Speed, memory and accuracy against peers. Run `python -m tests.benchmarks`."""
