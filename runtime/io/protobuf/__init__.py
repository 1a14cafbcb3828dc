"""Protocol buffers: `reader` declares the loader, and `messages` also serves the storer."""
