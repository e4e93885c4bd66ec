"""One manager call: permit, fetch, judge, build and record. `submit.py` tells the whole story."""
