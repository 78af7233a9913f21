"""Operators that improve each individual alone."""
