"""CAT scores and shrinkage discriminant analysis: the twin of `car` for class labels."""
