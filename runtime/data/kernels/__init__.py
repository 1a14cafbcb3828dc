"""The loops that Polars cannot give us, in Cython's pure Python mode. The build compiles them.

They take and give Polars series, through `arrow`, and know nothing of mrflow's types or errors.
"""
