"""Where the rows of a stage come from, and how they are cut into tasks."""
