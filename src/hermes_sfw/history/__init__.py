"""What has happened and what is known: the log, the ledger, and the questions put to them."""
