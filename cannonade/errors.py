"""Every error that a user can act on. Anything else is a bug and keeps its traceback."""


class CannonadeError(Exception):
    """The message names the file, case or server at fault, and says what to try."""


class InputError(CannonadeError):
    """A file, name or option is wrong."""


class NotFoundError(InputError):
    """No suite, prompt, run or provider goes by that name."""


class ConflictError(CannonadeError):
    """Someone else changed the file, or is working on the run."""


class StorageError(CannonadeError):
    """A file cannot be written."""


class RunStoppedError(CannonadeError):
    """A run that had started could not be saved. Its journal is there to resume from."""


class ServiceError(CannonadeError):
    """The Prefect server cannot be started or reached."""


class ChildDiedError(CannonadeError):
    """One of our helper processes ended while we waited for its reply."""


class ProviderError(CannonadeError):
    """This request failed, and would fail again. Other requests may still work."""

    def __init__(self, message: str, *, cost: float | None = None) -> None:
        super().__init__(message)
        self.cost = cost
        """US dollars that the server billed for the failed request, if it reported a cost."""


class ProviderUnavailableError(ProviderError):
    """A passing fault, such as a 5xx status, a refused connection or a cut stream."""


class RateLimitedError(ProviderUnavailableError):
    """The server wants fewer requests."""

    def __init__(self, message: str, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class ProviderStoppedError(ProviderError):
    """No further request to this model can work for now: a bad key, spent credit, a dead server."""


class EvaluatorError(CannonadeError):
    """The evaluation is misconfigured, or cannot be applied to this answer. It scores 0."""


class GradingUnavailableError(CannonadeError):
    """Grading failed through no fault of the tested model, so the case is errored and not failed."""
