import asyncio

import psutil
import pytest

from cannonade.dashboard.editing.bench import Bench
from cannonade.formats.chat import ChatRequest
from cannonade.formats.suite import Message, RunConfig
from cannonade.store.home import Home
from cannonade.store.locks import try_lock
from cannonade.store.settings import find_model, find_provider, server_lock_path
from tests.dashboard.editing import ODD, User
from tests.fakes.openai import FakeOpenAI, Reply, in_turn
from tests.support import SMOL, Cli, wait_for


@pytest.fixture
def server(cli):
    with FakeOpenAI() as server:
        cli.add_provider("desk", server.url)
        yield server


@pytest.fixture(scope="module")
def smol(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pull")
    Cli(folder, folder)("models", "pull", SMOL)


def say(user, text):
    user.app.chat_input[0].set_value(text)
    return user.run()


def turns(messages):
    return [(message["role"], message["content"]) for message in messages]


def workers():
    children = [each for each in psutil.Process().children() if each.status() != psutil.STATUS_ZOMBIE]
    return [each.pid for each in children if "cannonade.providers.hf.worker" in each.cmdline()]


def test_a_chat_sends_its_history_and_settings_and_shows_answers_as_text(server, open_page):
    server.reply = in_turn("first", Reply(status=400, text="Too long"), Reply(ODD, reasoning="hmm", cost=0.5))
    user = User(open_page("playground"))
    assert not server.calls
    user.fill("Provider", "id-desk").fill("Model", "model").fill("System prompt", "Be brief.").fill("Temperature", "0")
    assert "Too long" in say(say(user, "one"), "lost").texts("error")
    say(user, "two").assert_odd_text_is_text()
    request = server.requests[-1]
    assert turns(request["messages"]) == [
        ("system", "Be brief."),
        ("user", "one"),
        ("assistant", "first"),
        ("user", "two"),
    ]
    assert (request["temperature"], request["max_tokens"]) == (0, 512)
    assert "$0.5000" in user.texts("caption")
    assert "hmm" in user.html
    say(user.click("Clear"), "anew")
    assert turns(server.requests[-1]["messages"]) == [("system", "Be brief."), ("user", "anew")]


def test_an_exchange_becomes_a_case_that_links_its_prompt(cli, server, open_page):
    cli.add_suite([])
    cli.write("prompts/p.json", {"id": "p", "createdAt": "", "versions": [{"version": 1, "content": "Echo."}]})
    user = say(User(open_page("playground", model="desk:model")).fill("Linked prompt", "p"), "Paris")
    user.click("Save as a case").button("Save as a case").click()
    user.click("Save case")
    (saved,) = cli.read("suites/s.json")["testCases"]
    assert turns(saved["input"]["messages"]) == [("system", "Echo."), ("user", "Paris")]
    assert saved["promptRef"] == {"promptId": "p", "version": "latest"}
    assert (saved["evaluations"], saved["passingLogic"]) == ([{"type": "exact_match", "expected": "Paris"}], "all")


def test_a_run_that_holds_the_server_is_not_disturbed(cli, server, open_page):
    home = Home(cli.home)
    lock = try_lock(server_lock_path(home, find_provider(home, "desk")))
    user = say(User(open_page("playground", model="desk:model")), "hello")
    lock.release()
    assert "A run is using desk" in user.texts("error")
    assert not server.requests
    user.click("Ask again")
    assert turns(server.requests[0]["messages"]) == [("user", "hello")]


def test_a_real_model_stays_loaded_between_messages_until_another_is_chosen(server, smol, open_page):
    user = User(open_page("playground", model=SMOL)).fill("Max tokens", "3")
    say(user, "Hello")
    (worker,) = workers()
    assert say(user, "Again").texts("caption").count("3 out") == 2
    assert workers() == [worker]
    user.fill("Provider", "id-desk")
    wait_for(lambda: not psutil.pid_exists(worker), 10)


@pytest.mark.parametrize("reason", ["idle", "a run starts"])
async def test_a_loaded_model_is_freed(cli, smol, reason):
    home = Home(cli.home)
    bench, model = Bench(home, idle_seconds=0 if reason == "idle" else 600), find_model(home, SMOL)
    asking = asyncio.create_task(bench.ask(model, ChatRequest("", [Message(role="user", content="Hi")], RunConfig())))
    async with asyncio.timeout(20):
        while not workers():
            await asyncio.sleep(0.2)
        asking.cancel()  # Waiting for the load would show no more.
        await asyncio.wait([asking])
        assert workers()
        lock = reason != "idle" and try_lock(server_lock_path(home, model.provider))
        while workers():
            await asyncio.sleep(0.05)
    await bench.release(model)
    if lock:
        lock.release()
