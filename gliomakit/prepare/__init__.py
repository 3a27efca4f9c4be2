"""From a case as it was acquired to aligned, normalized images with their masks."""
