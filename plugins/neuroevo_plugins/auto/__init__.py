"""The default strategy, `auto`: from measured data to a small model, with nothing to tune."""

from neuroevo_plugins.auto.strategy import Auto

__all__ = ["Auto"]
