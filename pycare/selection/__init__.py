"""Cut-offs, stability and cross-validation, for any score."""
