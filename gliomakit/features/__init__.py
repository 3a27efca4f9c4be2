"""Image features. Takes arrays and touches no file."""
