"""From the bytes of a picture to its feature sets. No I/O."""
