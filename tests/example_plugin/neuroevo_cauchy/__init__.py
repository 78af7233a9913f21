"""A heavy-tailed mutation for neuroevo, and a recipe that uses it."""
