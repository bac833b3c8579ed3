"""Starting `cannonade run`, `resume` or `rescore` as a process that outlives whoever started it."""

import os
import re
import subprocess
import tempfile
import threading
from dataclasses import asdict

from cannonade.child import python_command
from cannonade.errors import InputError
from cannonade.formats.options import RunOptions
from cannonade.store.home import Home

_STARTED = re.compile(r"^Run (\S+): .*\n", re.MULTILINE)
_ERROR = re.compile(r"^Error: ", re.MULTILINE)
_READ_BYTES = 100_000


class Launch:
    def __init__(self, home: Home, command: str, subject: str, options: list[str]) -> None:
        # A file and not a pipe, which would break when its reader ends.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  Read for as long as this object lives.
        styling = ("FORCE_COLOR", "TTY_COMPATIBLE")
        try:
            self._process = subprocess.Popen(
                # After `--`, and after an option's `=`, no text is taken for an option.
                python_command("cannonade", command, *options, "--", subject),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                env={name: value for name, value in os.environ.items() if name not in styling}
                | {"CANNONADE_HOME": str(home.root), "PYTHONIOENCODING": "utf-8"},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise InputError(f"The run cannot be started: {error}. Check its suite, models and options.") from None
        self.ended = threading.Event()
        threading.Thread(target=self._reap, daemon=True).start()

    def wait_until_started(self) -> str:
        """Returns `run`. Whatever stopped it before that is raised."""
        while True:
            has_ended = self.ended.is_set()
            if run := self.run:
                return run
            if has_ended:
                raise InputError(self.problem or self._last_words() or "The run ended before it had started.")
            self.ended.wait(0.05)

    @property
    def run(self) -> str | None:
        """The start of the run's id, once it has started."""
        started = _STARTED.search(self._said(0))
        return started[1] if started else None

    @property
    def problem(self) -> str | None:
        """The error with which the process ended, if it did."""
        parts = _ERROR.split(self._last_words(), maxsplit=1) if self.ended.is_set() else []
        return parts[1] if len(parts) == 2 else None

    def _reap(self) -> None:
        self._process.wait()
        self.ended.set()

    def _last_words(self) -> str:
        return self._said(max(os.fstat(self._log.fileno()).st_size - _READ_BYTES, 0)).strip()

    def _said(self, offset: int) -> str:
        # Not `read`, which would move the position that the process writes at.
        return os.pread(self._log.fileno(), _READ_BYTES, offset).decode(errors="replace")


def launch_run(home: Home, suite: str, models: list[str], options: RunOptions) -> Launch:
    return Launch(home, "run", suite, [*(f"--model={model}" for model in models), *_arguments(options)])


def launch_resume(home: Home, run_id: str) -> Launch:
    return Launch(home, "resume", run_id, [])


def launch_rescore(home: Home, run_id: str) -> Launch:
    return Launch(home, "rescore", run_id, [])


def _arguments(options: RunOptions) -> list[str]:
    arguments = []
    for field, value in asdict(options).items():
        name = field.replace("_", "-")
        if isinstance(value, bool):
            arguments.append(f"--{name}" if value else f"--no-{name}")
        elif value is not None:
            arguments += [f"--{name}={each}" for each in (value if isinstance(value, list) else [value])]
    return arguments
