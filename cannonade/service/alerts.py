"""--notify: Prefect automations that post to a webhook. Its address is kept in a block, as a secret."""

import json
from typing import Any

from cannonade.formats.base import new_id, timestamp
from cannonade.service.api import PrefectApi

ALERT_EVENT = "cannonade.run.alert"


def alert_resource(deployment_id: str) -> str:
    return f"cannonade.deployment.{deployment_id}"


def raise_crash_alert(api: PrefectApi, deployment_id: str, name: str) -> None:
    resource = {"prefect.resource.id": alert_resource(deployment_id), "prefect.resource.name": name}
    payload = {"text": _crashed(name), "verdict": "crashed"}
    event = {"id": new_id(), "occurred": timestamp(), "event": ALERT_EVENT, "resource": resource, "payload": payload}
    api.post("/events", [event])


def set_alerts(api: PrefectApi, deployment_id: str, name: str, url: str) -> None:
    remove_alerts(api, deployment_id)
    kind = api.get("/block_types/slug/webhook")["id"]
    schemas = api.post("/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [kind]}}})
    block = {
        "name": _block_name(deployment_id),
        "block_type_id": kind,
        "block_schema_id": schemas[0]["id"],
        "data": {"url": url, "headers": {"Content-Type": "application/json"}},
    }
    block_id = api.post("/block_documents/", block)["id"]
    deployment = f"prefect.deployment.{deployment_id}"

    def automate(title: str, payload: str, **trigger: Any) -> None:
        automation = {
            "name": f"Cannonade: {name} {title}",
            "trigger": {"type": "event", "posture": "Reactive", "threshold": 1, "within": 0, **trigger},
            "actions": [{"type": "call-webhook", "block_document_id": block_id, "payload": payload}],
            "owner_resource": deployment,
        }
        api.post("/automations/", automation)

    automate(
        "is worse or could not finish",
        '{"text": {{ event.payload.text | tojson }}}',
        expect=[ALERT_EVENT],
        match={"prefect.resource.id": alert_resource(deployment_id)},
    )
    # A process that was killed sends no event of ours.
    automate(
        "crashed",
        json.dumps({"text": _crashed(name)}),
        expect=["prefect.flow-run.Crashed"],
        match_related={"prefect.resource.id": deployment, "prefect.resource.role": "deployment"},
    )


def remove_alerts(api: PrefectApi, deployment_id: str) -> None:
    api.delete(f"/automations/owned-by/prefect.deployment.{deployment_id}")
    if block := api.get(f"/block_types/slug/webhook/block_documents/name/{_block_name(deployment_id)}"):
        api.delete(f"/block_documents/{block['id']}")


def _crashed(name: str) -> str:
    return f"Cannonade: {name}: crashed. `cannonade schedules list` shows the run, which can be resumed."


def _block_name(deployment_id: str) -> str:
    return f"cannonade-{deployment_id}"
