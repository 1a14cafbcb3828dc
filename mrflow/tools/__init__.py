"""The workbench: a shell, help, an editor server and highlighting, all from the one grammar."""
