"""JSON and JSON Lines: `loaders` declares them."""
