"""Parity with R: the cases, their inputs, R's recorded answers, and the benchmarks."""
