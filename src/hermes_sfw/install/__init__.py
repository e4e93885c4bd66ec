"""One manager call: permit, fetch, judge and record. `submit.submit` tells the whole story."""
