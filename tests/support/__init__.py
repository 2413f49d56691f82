"""What tests and benchmarks share: the stack, laws, cases and real data."""
