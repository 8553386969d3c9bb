"""Finding the smallest sets of changes that make a pod fit, trying each on an overlay, and writing it as patches."""
