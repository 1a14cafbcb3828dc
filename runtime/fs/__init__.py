"""Files and object stores: reading, listing, compression, manifests and locks."""
