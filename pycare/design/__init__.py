"""From arrays, frames, formulas and fitted models to one validated Design."""
