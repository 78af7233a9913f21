"""Data, its lags and scaling, the objectives on it, and the built-in problems."""
