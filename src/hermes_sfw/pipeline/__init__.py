"""The one way that a download takes: plan, authorize, run, judge, record."""
