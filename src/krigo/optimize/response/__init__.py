"""Learning a whole response, or how often it breaks its limits."""
