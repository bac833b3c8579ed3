"""The shapes of our files and of the values that pass between layers. No I/O."""
