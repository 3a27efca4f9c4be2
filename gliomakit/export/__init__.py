"""Navigation bundles."""
