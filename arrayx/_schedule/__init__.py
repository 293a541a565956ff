"""From a region to its launches: what to fuse, store and order."""
