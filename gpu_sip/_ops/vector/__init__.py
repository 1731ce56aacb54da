"""Level-1 BLAS, for vectors of any length and increment."""
