"""What the pages that change files and ask models are made of."""
