"""Several objectives: the points that trade them off best."""
