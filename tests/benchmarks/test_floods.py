import asyncio

from benchmarks.harness import calls
from benchmarks.harness.floods import sender
from benchmarks.harness.queries import Queries
from servers import running_server


def test_the_bare_sender_tells_answers_from_refusals():
    async def answered(target, call):
        async with sender(target, call, connections=2) as flood:
            await flood.flat_out(2, 0.05)
            return flood.answered(within_seconds=60) / flood.sent

    with running_server("default") as server:
        for call in (calls.unary(Queries()), calls.batch(Queries(), 256), calls.load_report("site")):
            assert asyncio.run(answered(server.target, call)) == 1
        assert asyncio.run(answered(server.target, calls.load_report("too long" * 100))) == 0
