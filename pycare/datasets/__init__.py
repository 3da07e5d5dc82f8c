from pycare.datasets.embedded import load_diabetes, load_swiss
