import asyncio

from app.infra.turns import Turns


def served(turns, projects, cancelled=()):
    """The order in which callers who come in this order get their turn."""
    order = []

    async def call(project):
        async with turns.taken(project):
            order.append(project)
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    async def main():
        tasks = [asyncio.create_task(call(project)) for project in projects]
        await asyncio.sleep(0)
        for index in cancelled:
            tasks[index].cancel()
        await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 5)

    asyncio.run(main())
    return "".join(order)


def test_projects_alternate_however_many_one_has_waiting():
    assert served(Turns(1, 1), "aaaaabbc") == "aabcabaa"


def test_a_project_leaves_a_place_for_the_others():
    assert served(Turns(2, 1), "aaab") == "abaa"


def test_a_caller_who_leaves_gives_the_place_back():
    assert served(Turns(1, 1), "abcd", cancelled=[0, 1]) == "acd"
