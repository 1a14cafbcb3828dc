"""Logs: those of web servers, and any that a regular expression can take apart."""
