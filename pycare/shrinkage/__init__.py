"""Blockwise moments, the two shrinkage intensities, and powers of the shrunk correlations."""
