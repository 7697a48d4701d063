"""Findings as DICOM objects that a viewer shows on their source image."""
