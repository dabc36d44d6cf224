"""What several tests and benchmarks share: references, planted robots, servers."""
