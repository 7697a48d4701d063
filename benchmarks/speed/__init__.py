"""Speed, as ratios measured side by side. A module with `measure(quick: bool) -> list[Row]` is a benchmark."""
