"""Arguments that `run`, `pick` and `schedules add` share."""

from typing import Annotated

from cyclopts import Parameter

from cannonade.formats.options import RunOptions

Models = Annotated[list[str], Parameter(name=["--model", "-m"], help="PROVIDER:NAME. Repeat for several.")]
Options = Annotated[RunOptions, Parameter(name="*")]
DEFAULTS = RunOptions()
