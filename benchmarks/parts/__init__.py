"""Each part measures some rows, and can run alone."""
