"""Summaries, the base of all results, and plot helpers."""
