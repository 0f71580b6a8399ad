"""Scripts that train the reader and the judges of relevance from `examples/`."""
