"""Decide what to simulate next when runs are expensive or noisy."""
