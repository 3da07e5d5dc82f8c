"""One analysis for each segment of the rows, and results side by side."""
