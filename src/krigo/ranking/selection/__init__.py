"""Ranking and selection: which alternative is best, where there are no inputs."""
