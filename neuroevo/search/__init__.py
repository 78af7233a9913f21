"""The generation loop, budgets and strategies. Nothing here knows a network or an algorithm."""
