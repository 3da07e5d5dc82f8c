"""Relative importance in R. Importing this registers its reruns, outputs and objects."""

from pycare.rbridge.relaimpo import objects, outputs, reruns

__all__ = ["objects", "outputs", "reruns"]
