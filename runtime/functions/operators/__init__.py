"""The operators of expressions, each bound for the dialect and the types of its operands."""
