"""The measuring itself. These modules run in helper processes, so they may be slow to import and to call."""
