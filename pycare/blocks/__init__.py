"""A matrix read in blocks, wherever the user keeps it."""
