"""Who sees what: the rule, its results, and memory of them."""
