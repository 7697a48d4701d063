"""A folder of Delta tables: their schemas, the current rows, and commits."""
