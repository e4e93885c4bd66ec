"""Text that is not to be trusted or not to be shown: secrets, and what packages print."""
