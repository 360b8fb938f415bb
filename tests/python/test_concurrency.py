"""Regions in threads, generators, asyncio's tasks, other processes and C extensions."""

import asyncio
import contextlib
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pm_lib
from pretend import Case, calls, draw, python, regions


@pm_lib.region
def task(seconds):
    pm_lib.add_work("item", 1)
    time.sleep(seconds)


class Generators(Case):
    def test_a_generator_is_in_its_region_only_while_it_makes_an_item(self):
        @pm_lib.region("load")
        def batches():
            sent = yield draw(300, 0.7)
            with contextlib.suppress(KeyError):
                yield sent
            yield draw(300, 0.7)
            return "done"

        with pm_lib.measure() as run:
            loader = batches()
            truth = next(loader)
            with pm_lib.region("train"):
                draw(100, 1)
            self.assertEqual(loader.send("echo"), "echo")
            truth += loader.throw(KeyError)
            self.assertRaisesRegex(StopIteration, "done", next, loader)
        self.assertEqual(calls(run), {"load": 4, "train": 1})
        self.assert_near(regions(run)["load"]["joules"], truth)

    def test_an_async_generator_is_too(self):
        @pm_lib.region("stream")
        async def stream():
            for item in range(3):
                await asyncio.sleep(0.05)
                yield item

        async def main():
            async for _ in stream():
                async with pm_lib.region("use"):
                    await asyncio.sleep(0.05)

        with pm_lib.measure() as run:
            asyncio.run(main())
        self.assertEqual(calls(run), {"stream": 4, "use": 3})


class Tasks(Case):
    def test_tasks_nest_on_their_own_under_the_region_that_started_them(self):
        async def fetch(name, pause):
            with pm_lib.region(name):
                await asyncio.sleep(pause)
                with pm_lib.region("parse"):
                    await asyncio.sleep(0.5)
                    pm_lib.add_work("byte", pause)
                await asyncio.sleep(0.5)

        @pm_lib.region("all")
        async def main():
            both = asyncio.gather(fetch("a", 0.25), fetch("b", 0.5))
            await asyncio.sleep(0.1)
            pm_lib.add_work("request", 2)
            await both

        draw(200, 0)
        with pm_lib.measure() as run:
            asyncio.run(main())
        found = regions(run)
        paths = ["all", "all/a", "all/a/parse", "all/b", "all/b/parse"]
        self.assertEqual(calls(run), dict.fromkeys(paths, 1))
        self.assertEqual(
            [found[path]["work_byte"] for path in paths], [None, None, 0.25, None, 0.5]
        )
        self.assertEqual(found["all"]["work_request"], 2)
        self.assertGreater(found["all/b"]["seconds"], 1.49)
        self.assert_near(found["all"]["joules"], 200 * found["all"]["seconds"])
        self.assertLess(found["all/a"]["joules"] + found["all/b"]["joules"], 1.1 * run.joules)

    def test_a_thousand_tasks_in_one_region_count_its_time_once(self):
        @pm_lib.region("wait")
        async def wait():
            await asyncio.sleep(1)

        async def main():
            await asyncio.gather(*(wait() for _ in range(1000)))

        draw(200, 0)
        with pm_lib.measure() as run:
            asyncio.run(main())
        self.assertEqual(calls(run), {"wait": 1000})
        self.assertLessEqual(run.rows[0]["seconds"], run.seconds)
        self.assert_near(run.rows[0]["joules"], 200 * run.rows[0]["seconds"])

    def test_a_cancelled_task_ends_its_regions(self):
        async def main():
            async def stuck():
                with pm_lib.region("stuck"):
                    await asyncio.sleep(3600)

            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(stuck(), 0.1)
            with pm_lib.region("next"):
                pass

        with pm_lib.measure() as run:
            asyncio.run(main())
        self.assertEqual(calls(run), {"stuck": 1, "next": 1})


class Workers(Case):
    def assert_counted_once(self, run):
        self.assertEqual(calls(run), {"task": 4})
        row = run.rows[0]
        self.assertEqual(row["work_item"], 4)
        self.assert_near(run.watts, 200)
        self.assertTrue(150 < row["joules"] <= 1.05 * run.joules, run)
        self.assertNotIn("incomplete", row["flags"])

    def test_threads_share_the_node(self):
        draw(200, 0)
        with pm_lib.measure() as run, ThreadPoolExecutor(2) as pool:
            list(pool.map(task, [0.6] * 4))
        self.assert_counted_once(run)

    def test_forked_and_spawned_workers_are_in_their_parents_measurement(self):
        draw(200, 0)
        for method in "fork", "spawn":
            with self.subTest(method):
                with pm_lib.measure() as run, multiprocessing.get_context(method).Pool(2) as pool:
                    pool.map(task, [0.6] * 4)
                self.assert_counted_once(run)

    def test_spawned_workers_are_on_the_simulated_node_too(self):
        python("""
import multiprocessing, test_concurrency
with multiprocessing.get_context("spawn").Pool(2) as pool, pm_lib.measure() as run:
    pool.map(test_concurrency.task, [0.1] * 4)
assert [(row["path"], row["calls"]) for row in run.rows] == [("task", 4)], run
""")

    def test_a_forked_child_leaves_its_parents_blocks_quietly(self):
        python("""
import os, warnings
warnings.simplefilter("ignore", DeprecationWarning)
with pm_lib.measure() as run, pm_lib.region("parent"):
    child = os.fork()
    if child:
        assert os.waitpid(child, 0)[1] == 0
if not child:
    os._exit(0)
assert [(row["path"], row["calls"]) for row in run.rows] == [("parent", 1)], run
""")


class Extensions(Case):
    def test_an_extensions_regions_nest_under_the_drivers_whichever_loads_first(self):
        use = """
with pm_lib.measure() as run, pm_lib.region("driver"):
    extension.solve()
assert [row["path"] for row in run.rows] == ["driver", "driver/solver"], run
"""
        for library in os.environ["EXTENSIONS"].split():
            load = f"import ctypes; extension = ctypes.CDLL({library!r})\n"
            for order in [load + "import pm_lib", load + "extension.solve(); import pm_lib"]:
                with self.subTest(order):
                    python(order + use, imports=False)
            python(load + use)
