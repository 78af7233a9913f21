"""Measured data: files, clocks, bad cells, records and folds. Nothing here knows a network."""
