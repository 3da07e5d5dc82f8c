"""Turns a value for each subset of players into a share for each. It knows no statistics."""
