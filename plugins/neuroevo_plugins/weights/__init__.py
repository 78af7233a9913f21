"""Mutations and crossovers of weights."""
