"""Getting facts from live clusters and from dumps, and handing them to a sink."""
