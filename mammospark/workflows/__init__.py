"""The jobs: find the difference, run stages, commit, log."""
