"""A result as a page for people: the answer in words, the pictures behind it, and the trials."""
