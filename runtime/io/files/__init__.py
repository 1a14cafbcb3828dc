"""What all formats share: finding files, cutting them into pieces, and reading their bytes."""
