"""A module for each page, with a `page()` that draws it."""
