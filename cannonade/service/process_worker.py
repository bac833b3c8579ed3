"""Prefect's process worker, made to start our flows quickly and to let them save their work when it stops."""

import asyncio
import logging
import shlex
import signal
from contextlib import suppress
from typing import Any

import psutil
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.workers.process import ProcessJobConfiguration, ProcessWorker, ProcessWorkerResult

from cannonade.service import job

log = logging.getLogger(__name__)


class _Configuration(ProcessJobConfiguration):
    def prepare_for_flow_run(
        self, flow_run: FlowRun, deployment: DeploymentResponse | None = None, *others: Any, **named: Any
    ) -> None:
        # Set here and not in the deployment, because each machine has its own Python.
        if deployment and (deployment.entrypoint or "").startswith("cannonade."):
            self.command = self.command or shlex.join(job.COMMAND)
        super().prepare_for_flow_run(flow_run, deployment, *others, **named)


class Worker(ProcessWorker):
    job_configuration = _Configuration
    busy_with = 0
    _winding_up = False

    @classmethod
    def __dispatch_key__(cls) -> str:
        return "cannonade"  # Leaves Prefect's own worker registered for the type.

    async def get_and_submit_flow_runs(self) -> list[FlowRun]:
        return [] if self._winding_up else await super().get_and_submit_flow_runs()

    async def run(
        self, flow_run: FlowRun, configuration: ProcessJobConfiguration, task_status: Any = None
    ) -> ProcessWorkerResult:
        self.busy_with += 1
        try:
            result = await super().run(flow_run, configuration, task_status)
        finally:
            self.busy_with -= 1
        if result.status_code:
            log.warning("A run's process crashed with status %s. Prefect has its log.", result.status_code)
        return result

    async def wind_up(self) -> None:
        """Returns once the flow runs have saved their work. Cancelling a worker would kill them."""
        self._winding_up = True
        while True:
            await asyncio.sleep(0.5)  # For one that has just been taken.
            if not self.busy_with:
                return
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if child.cmdline() == job.COMMAND:
                        child.send_signal(signal.SIGINT)
