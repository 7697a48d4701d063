"""Finding and describing the places in a breast that might be masses."""
