"""Selections of mates and of survivors."""
