"""pycare beside R, beside its floor, and beside other Python code."""
