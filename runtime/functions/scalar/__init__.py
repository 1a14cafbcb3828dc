"""The scalar functions, a module for each section of the reference."""
