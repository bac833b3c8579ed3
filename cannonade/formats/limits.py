"""The largest inputs that we take. docs/files.md lists them for users."""

MEGABYTE = 1_000_000

MAX_SUITE_BYTES = 200 * MEGABYTE  # Prompts and settings too.
MAX_RUN_BYTES = 2_000 * MEGABYTE
MAX_SPREADSHEET_BYTES = 100 * MEGABYTE
MAX_CASES = 200_000
MAX_REQUESTS = 2_000_000  # In one run, over all models, prompt versions and repeats.
MAX_ANSWER_CHARACTERS = 2_000_000
MAX_JSON_DEPTH = 200
MAX_SILENCE_SECONDS = 600
