"""The problems of the two papers."""
