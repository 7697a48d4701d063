"""DICOM, picture files, tiles and manifests."""
