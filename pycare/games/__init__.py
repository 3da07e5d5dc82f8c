"""From a value for each subset of players to a share for each player, with no statistics."""
