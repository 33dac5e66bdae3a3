"""What the engines' loops share."""

ROUNDS = 10
CLUSTERS = 10
