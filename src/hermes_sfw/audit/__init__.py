"""What is kept of each run: the log, the queries over it, and the alerts."""
