"""Logs as plants really give them: `python -m experiments.raw_logs`."""
