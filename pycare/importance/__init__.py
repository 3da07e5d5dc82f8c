"""Relative importance: the shares of R² that R's relaimpo computes."""
