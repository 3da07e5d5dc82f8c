"""CAR scores (Zuber and Strimmer 2011), their cut-offs, and the regression that follows."""
