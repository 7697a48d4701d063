"""Estimators, validation and metrics."""
