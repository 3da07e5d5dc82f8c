"""Cut-offs and cross-validation, for any score."""
