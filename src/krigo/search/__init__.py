"""Domains, integration over them, and maximising a score."""
