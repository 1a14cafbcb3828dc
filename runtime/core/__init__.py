"""What every other package needs: errors, types, immutable values, counters and thresholds."""
