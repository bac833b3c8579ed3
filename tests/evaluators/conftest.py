import pytest_asyncio

from cannonade.evaluators import Grader


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def grader():
    async with Grader() as grader:
        yield grader
