"""DataFrame in, DataFrame out: what runs on the executors."""
