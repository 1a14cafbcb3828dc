"""The loaders of Pig Latin that read text, with their lenient rules."""
