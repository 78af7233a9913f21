"""The compiled loops. They check no index: callers pass arrays of the stated shapes."""
