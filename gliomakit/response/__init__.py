"""Response to treatment over time."""
