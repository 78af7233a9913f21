"""What is larger than a generation."""
