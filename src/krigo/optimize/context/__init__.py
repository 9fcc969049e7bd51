"""The best decision in every context: ranking with a continuum of alternatives."""
