"""Biopsy-trained maps and targets."""
