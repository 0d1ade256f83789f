"""Families of base kernels, one to a file."""
