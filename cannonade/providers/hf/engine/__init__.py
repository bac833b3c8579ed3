"""Generation with torch and transformers. Only the worker process imports this."""
