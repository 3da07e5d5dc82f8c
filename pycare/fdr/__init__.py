"""False discovery rates with an empirical null, after Strimmer (2008)."""
