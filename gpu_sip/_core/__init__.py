"""What every operation shares, with no knowledge of CUDA: operands, checks, plans, the cache."""
