"""The objective whose individuals differ in structure, and whose fitness is cross-validated."""
