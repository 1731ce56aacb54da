"""Changes of dtype, and packing copies."""
