"""Problems that minimise a function."""
