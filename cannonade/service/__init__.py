"""The Prefect server that we manage, and schedules on it. Quick to import: Prefect is imported late, if at all."""

# Prefect's log lines still reach its server. The terminal shows our own progress.
QUIET_PREFECT = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL", "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL"}
