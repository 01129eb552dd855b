"""Loops over arrays, written once in plain Python and compiled by numba when that pays."""
