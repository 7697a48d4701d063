"""Features as the Image Biomarker Standardisation Initiative (IBSI) defines them, in two dimensions."""
