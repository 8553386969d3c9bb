"""The HTTP service: the front ends, and what stands before them."""
