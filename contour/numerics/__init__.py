"""Numbers at any precision, and the rule that a result is right or raises."""
