"""The fitted model, as immutable arrays."""
