"""What is kept of each run: the log and the queries over it, the ledger, and the alerts."""
