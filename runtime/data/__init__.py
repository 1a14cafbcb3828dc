"""Rows in memory: batches, buffers, keys, bad records and the kernels that work on them."""
