"""Running loops over elements and small arrays in the loop machine."""
