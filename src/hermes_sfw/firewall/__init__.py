"""sfw itself: finding it, and reading what it says."""
