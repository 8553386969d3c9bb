"""The Model Context Protocol, over HTTP and over standard input and output. Only `protocol` imports its SDK."""
