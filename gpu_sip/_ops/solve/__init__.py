"""Batches of small linear systems."""
