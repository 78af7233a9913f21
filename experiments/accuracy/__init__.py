"""The accuracy table of the default recipe."""
