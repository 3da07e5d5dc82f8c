"""Random streams, the schemes that draw resamples from them, and confidence intervals."""
