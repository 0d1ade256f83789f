"""From labels to a learned kernel and a decision function. No I/O."""
