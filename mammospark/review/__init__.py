"""The HTML report: plain records and frames in, files out."""
