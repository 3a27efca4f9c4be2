"""Classifiers and their validation. Takes arrays and touches no file."""
