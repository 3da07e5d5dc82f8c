"""Errors and warnings, option checks, labels, limits, progress and optional imports."""
