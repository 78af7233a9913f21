"""What a search is given to minimise: objectives, function tasks and the built-in problems."""
