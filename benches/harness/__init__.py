"""What the benchmarks share: a terminal, a program running in it, a mock API and a report."""
