"""Speed, measured as ratios within one run. `scripts/benchmark` runs these."""
