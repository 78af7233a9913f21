"""What is said and drawn about models and runs: scores, intervals, figures and reports."""
