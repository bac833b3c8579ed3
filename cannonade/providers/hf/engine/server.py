"""The worker's loop. Every call but `cancel` gets one reply, which holds `error` if it failed."""

import queue
import threading
import weakref
from pathlib import Path
from typing import Any

import torch

from cannonade.child import Parent
from cannonade.errors import ProviderError
from cannonade.providers.hf.engine.model import Model, release_memory
from cannonade.providers.hf.engine.scheduler import Scheduler

GATHER_SECONDS = 0.02


class Server:
    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._calls: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._models: dict[str, Scheduler] = {}

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        with torch.inference_mode():
            while True:
                self._take_calls()
                self._work()

    def _listen(self) -> None:
        """In a thread, so that a cancellation reaches a row while the model is busy with it."""
        cancellations: weakref.WeakValueDictionary[int, threading.Event] = weakref.WeakValueDictionary()
        while True:
            call = self._parent.inbox.get()
            if call["action"] != "cancel":
                call["cancelled"] = cancellations[call["id"]] = threading.Event()
                self._calls.put(call)
            elif cancelled := cancellations.get(call["id"]):
                cancelled.set()

    def _take_calls(self) -> None:
        while True:
            idle = not any(model.rows for model in self._models.values())
            gathering = any(model.gathering for model in self._models.values())
            try:
                call = self._calls.get(block=idle or gathering, timeout=None if idle else GATHER_SECONDS)
            except queue.Empty:
                return
            try:
                {"load": self._load, "unload": self._unload, "chat": self._chat}[call["action"]](call)
            except Exception as error:
                self._parent.send({"id": call["id"], "error": _explained(call, error)})
            if call["action"] == "load" and call["model"] not in self._models:
                release_memory()

    def _work(self) -> None:
        for model in self._models.values():
            for row in model.work() if model.rows else []:
                self._parent.send(row.reply())

    def _load(self, call: dict[str, Any]) -> None:
        name = call["model"]
        if name in self._models:
            self._models[name].measure_anew()
        else:
            self._models[name] = Scheduler(Model(name, Path(call["folder"]), call["size_bytes"]))
        self._parent.send({"id": call["id"]})

    def _unload(self, call: dict[str, Any]) -> None:
        name = call["model"]
        unanswered = [row.id for row in self._models.pop(name).rows] if name in self._models else []
        for call_id in unanswered:
            self._parent.send({"id": call_id, "error": f"{name} was unloaded before it had answered."})
        release_memory()
        self._parent.send({"id": call["id"]})

    def _chat(self, call: dict[str, Any]) -> None:
        if call["model"] not in self._models:
            raise ProviderError(f"{call['model']} was unloaded before it had answered.")
        self._models[call["model"]].add(call)


def _explained(call: dict[str, Any], error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    if call["action"] != "load":
        return reason
    if "trust_remote_code" in str(error):
        reason = "It needs Python code from its own repository, which Cannonade never runs."
    return f"{call['model']} cannot be loaded. {reason}"
