"""Outline methods that are fitted to masks."""
