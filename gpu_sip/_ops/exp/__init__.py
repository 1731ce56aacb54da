"""`base ** (scale * x + shift)`."""
