"""Who sees what: eyes, scans, their results, and memory of them."""
