"""Random streams, bootstrap indices, folds and confidence intervals."""
