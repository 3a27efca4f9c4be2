"""Parameter maps from raw series. Takes arrays and touches no file."""
