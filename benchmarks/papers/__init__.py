"""What the five papers' methods achieve on public data. Each paper's module has `section(data: Path) -> str`."""
