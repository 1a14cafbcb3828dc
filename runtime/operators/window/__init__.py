"""Window functions: for each row, a value from the rows around it in a sorted partition."""
