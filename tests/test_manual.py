"""The manual's examples run, and what it ships agrees with the code."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import jsonschema
import pytest

from cannonade.formats.table import SCHEMA
from tests.support import DATA

ROOT = Path(__file__).parents[1]


def examples(page, language):
    """With the fake server in place of the real models, to be quick."""
    text = (ROOT / "docs" / page).read_text().replace("hf:HuggingFaceTB/", "fake:")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)).replace("\\\n", "")


@pytest.mark.parametrize(
    "page", ["guide.md", "running.md", "schedules.md", "suites.md", "importing.md", "desktop-app.md"]
)
def test_the_commands_on_a_page_work(runner, server, page):
    shutil.copytree(ROOT / "examples", runner.cwd / "examples")
    lines = examples(page, "sh").splitlines()

    assert lines
    for line in lines:
        program, *arguments = shlex.split(line, comments=True)
        assert program == "cannonade"
        runner(*arguments, status=1 if line.endswith("# exits with 1") else 0)


def test_the_python_example_works(runner, server):
    command = [sys.executable, "-c", examples("python.md", "python")]

    done = subprocess.run(command, env=runner.env | {"PREFECT_HOME": str(runner.cwd)}, capture_output=True, text=True)

    assert done.returncode == 0 and "fake:SmolLM2" in done.stdout, done.stderr


def test_links_lead_to_pages_and_headings():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links {name}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{page.name} links {name}#{anchor}"


def test_every_parquet_column_is_documented():
    assert [name for name in SCHEMA if f"`{name}`" not in (ROOT / "docs/files.md").read_text()] == []


def test_the_shipped_schema_is_current_and_takes_real_suites(cli):
    schema = json.loads(cli("suites", "schema").stdout)
    assert schema == json.loads((ROOT / "docs/suite.schema.json").read_text())

    for path in [ROOT / "cannonade/store/default-tests.json", *DATA.glob("desktop-home/suites/*.json")]:
        suite = json.loads(path.read_text())
        jsonschema.validate(suite, schema)
    suite["testCases"][0]["evaluations"][0]["type"] = "exact_mtach"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(suite, schema)


def test_prefect_accepts_the_deployment_file(runner, prefect):
    shutil.copy(ROOT / "deployments/prefect.yaml", runner.cwd)
    prefect.post("/work_pools/", json={"name": "cannonade", "type": "process"}).raise_for_status()
    command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
    environment = runner.env | {"PREFECT_HOME": str(runner.cwd), "DO_NOT_TRACK": "1"}

    done = subprocess.run(command, env=environment, cwd=runner.cwd, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    nightly = prefect.get("/deployments/name/cannonade-suite/every-night").json()
    assert nightly["entrypoint"] == "cannonade.flows.deployed.suite_flow" and not nightly["pull_steps"]
    assert nightly["parameters"]["schedule"] == "every-night"


def test_the_wheel_holds_the_whole_package(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)

    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())

    present = [path for path in ROOT.glob("cannonade/**/*") if path.is_file() and path.suffix != ".pyc"]
    assert {str(path.relative_to(ROOT)) for path in present} <= packed
