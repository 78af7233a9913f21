"""Problems made from the user's own files."""
