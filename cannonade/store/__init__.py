"""The home folder: suites, prompts, settings, journals, runs and Parquet."""
