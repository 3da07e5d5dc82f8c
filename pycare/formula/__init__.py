"""R's formulas: their grammar, functions, terms and contrasts."""
