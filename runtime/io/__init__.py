"""The formats, each with its reader and writer, and how an output is published."""
