"""The generated cluster in a real control plane."""
