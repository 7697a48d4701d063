"""The Python interface. Its names are used from `mammospark` itself."""
