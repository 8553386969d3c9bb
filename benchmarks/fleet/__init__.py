"""Lists, reports and load on a fleet with months of history, on both databases."""
