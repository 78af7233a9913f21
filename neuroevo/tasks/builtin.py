"""Importing this registers the problems that ship with neuroevo."""

from neuroevo.tasks import benchmarks, function_problems, table_problems

__all__ = ["benchmarks", "function_problems", "table_problems"]
