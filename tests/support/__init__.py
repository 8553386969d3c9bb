"""What the tests stand on: real servers on loopback, and the means to wait for them."""
