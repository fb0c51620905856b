"""The rate of a method whose V depends on k."""
