"""Operators that change lags, states, units and connections."""
