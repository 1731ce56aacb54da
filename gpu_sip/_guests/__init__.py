"""Other libraries' arrays, lent to one call as NumPy's or CuPy's."""
