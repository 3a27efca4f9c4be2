"""Volumes, points, roles, errors and progress: what every other package builds on."""
