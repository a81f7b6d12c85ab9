"""What `make test-platforms` and `make wheel` need to try other compilers, Pythons and CPUs."""
