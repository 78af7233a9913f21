"""Commands that regenerate every figure in the docs. Run each with `python -m experiments.NAME`."""
