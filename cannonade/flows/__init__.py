"""Prefect flows. `conduct` is the way in, and imports Prefect only once the run is under way."""
