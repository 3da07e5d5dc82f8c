"""Bontempi's causal criterion C, and the Relevance-Causal forward selection built on it."""
