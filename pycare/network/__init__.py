"""Networks of partial correlations with tested edges (Schäfer and Strimmer 2005)."""
