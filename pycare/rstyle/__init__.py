"""R's function names and defaults, over the same kernels as the classes."""
