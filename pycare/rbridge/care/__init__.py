"""The twins of CAR scores, regressions and their cross-validation in R's care."""

from pycare.rbridge.care import objects, outputs, reruns

__all__ = ["objects", "outputs", "reruns"]  # importing them registers their results
