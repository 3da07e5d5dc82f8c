"""From arrays, frames and formulas to one Design: its schema, observations and source."""
