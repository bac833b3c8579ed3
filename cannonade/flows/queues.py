"""--pool: what Prefect knows of a pool's workers and queues."""

import time
from datetime import datetime

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import WorkerStatus
from prefect.exceptions import ObjectNotFound

from cannonade.formats.provider import ModelSpec
from cannonade.service.api import DEFAULT_QUEUE
from cannonade.store.settings import server_host

_SECONDS_OF_SILENCE = 25  # Prefect's own worker asks every 7 to 13 seconds, also while it is busy.


class Queues:
    def __init__(self, client: PrefectClient, pool: str) -> None:
        self.pool = pool
        self._client = client
        self._polled: dict[str, datetime | None] = {}
        self._heard: dict[str, float] = {}
        self._looked = 0.0

    async def workers_online(self) -> int:
        """Prefect takes up to two minutes to miss one."""
        try:
            await self._client.read_work_pool(self.pool)
        except ObjectNotFound:
            return 0
        workers = await self._client.read_workers_for_work_pool(self.pool)
        return sum(each.status == WorkerStatus.ONLINE for each in workers)

    async def refresh(self) -> None:
        queues = await self._client.read_work_queues(self.pool)
        self._looked = time.monotonic()
        for queue in queues:
            # By whether it moves, since the server's clock is not ours.
            if queue.name not in self._polled or queue.last_polled != self._polled[queue.name]:
                self._polled[queue.name], self._heard[queue.name] = queue.last_polled, self._looked

    def route(self, model: ModelSpec) -> str:
        names = [] if model.provider.hosted else [model.provider.name, server_host(model.provider)]
        return next((name for name in names if name in self._polled), DEFAULT_QUEUE)

    def is_deserted(self, queue: str) -> bool:
        return self._looked - self._heard.get(queue, 0) > _SECONDS_OF_SILENCE
