"""Microcalcifications: the breast's finest detail, the specks in it, and the clusters that they form."""
