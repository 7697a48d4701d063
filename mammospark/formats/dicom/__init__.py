"""DICOM images as archives hold them."""
