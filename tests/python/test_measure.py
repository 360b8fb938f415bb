"""Measurements, against the pretend node's true energy."""

import pickle
import tempfile
import warnings

import pandas
import pm_lib
from pretend import Case, calls, draw, python, regions


class Measurements(Case):
    def test_each_has_only_its_own_time_calls_and_work(self):
        with pm_lib.region("notebook"):
            for watts, count in [(300, 2), (100, 3)]:
                with pm_lib.region("step"):
                    pm_lib.add_work("sample", 1000)
                    draw(400 - watts, 0.3)
                with pm_lib.measure() as run:
                    truth = 0
                    for _ in range(count):
                        with pm_lib.region("step"):
                            truth += draw(watts, 1.5 / count)
                            pm_lib.add_work("sample", 512)
                draw(400 - watts, 0.3)
                self.assertEqual(calls(run), {"notebook": 1, "notebook/step": count})
                step = regions(run)["notebook/step"]
                self.assertEqual(step["work_sample"], 512 * count)
                self.assert_near(step["joules"], truth)
                self.assert_near(run.joules, truth)
                self.assert_near(run.watts, watts)
                self.assert_near(run.report["peak_watts"], watts, 30)
                self.assertLessEqual(step["low"], 1.02 * truth)
                self.assertLessEqual(set(run.flags), {"crowded"})

    def test_they_nest_and_can_be_read_much_later(self):
        with pm_lib.measure() as outer:
            first = draw(100, 1)
            with pm_lib.measure() as inner:
                second = draw(300, 1)
        many = []
        for _ in range(50):
            with pm_lib.measure() as run, pm_lib.region("instant"):
                many.append(run)
        self.assert_near(inner.joules, second)
        self.assert_near(outer.joules, first + second)
        self.assertEqual([calls(run) for run in many], [{"instant": 1}] * 50)
        self.assertIsNone(regions(many[0])["instant"]["joules"])

    def test_beyond_sixteen_at_once_they_get_a_total_and_a_note(self):
        runs = [pm_lib.measure().__enter__() for _ in range(17)]
        with pm_lib.region("solve"):
            truth = draw(200, 1.5)
        for run in runs:
            run.__exit__(None, None, None)
        self.assertEqual([calls(runs[15]), calls(runs[16])], [{"solve": 1}, {}])
        self.assertGreater(runs[16].joules, 0.85 * truth)
        self.assertIn("let one process measure for all", repr(runs[16]))

    def test_it_shows_itself_and_gives_pandas_rows(self):
        with pm_lib.measure() as run, pm_lib.region("<b>"), pm_lib.region("a/b"):
            self.assertIn("no figures yet", repr(run))
            self.assertRaisesRegex(pm_lib.Error, "after its `with` block", lambda: run.joules)
            draw(100, 0.6)
        self.assertRegex(repr(run), r"J in [\d.]+ s.*\nregion +calls.*\n<b> +1 .*\n  a\\/b +1 ")
        self.assertIn("&lt;b&gt;", run._repr_html_())
        table = pandas.DataFrame(run.rows)
        self.assertEqual(list(table["path"]), ["<b>", "<b>/a\\/b"])
        self.assert_near(table["self_joules"].sum(), run.joules)
        self.assertEqual(pickle.loads(pickle.dumps(run)).report, run.report)

    def test_the_gpu_is_waited_for_before_the_begin_and_before_the_end(self):
        queued = [(100, 1.0)]

        def sync():
            while queued:
                draw(*queued.pop())

        with pm_lib.measure() as run, pm_lib.region("kernel", sync=sync):
            queued.append((300, 1.0))
        self.assert_near(regions(run)["kernel"]["node_watts"], 300)
        self.assertGreater(regions(run)["kernel"]["seconds"], 0.99)
        queued.append((100, 0.5))
        with pm_lib.measure(sync=sync) as run:
            queued.append((300, 1.0))
        self.assert_near(run.watts, 300)

    def test_counters_give_the_energy_between_two_reads(self):
        before = pm_lib.read()
        truth = draw(300, 1)
        after = pm_lib.read_all()["total_energy"]
        self.assertEqual((after.unit, after.breaks), ("J", before.breaks))
        self.assert_near(after.value - before.value, truth, 20)
        self.assertIsNone(pm_lib.read("gpu9_energy").value)
        self.assertIn("gpu9_energy", pm_lib.read("gpu9_energy").why)


BLOCK = """
import time
with pm_lib.measure() as run, pm_lib.region("train"):
    pm_lib.add_work("sample", 512)
    time.sleep(0.5)
"""


class Errors(Case):
    def test_a_mistake_raises_pmlibs_message_and_spoils_nothing(self):
        with pm_lib.measure() as run, pm_lib.region("outer"):
            with self.assertRaisesRegex(pm_lib.Error, "must have 1 to"), pm_lib.region(""):
                pass
            self.assertRaisesRegex(pm_lib.Error, "from 0 to", pm_lib.add_work, "flop", -1)
            self.assertRaises(TypeError, pm_lib.region, 7)
            with self.assertRaises(KeyError), pm_lib.region("inner"):
                raise KeyError
        self.assertEqual(calls(run), {"outer": 1, "outer/inner": 1})
        self.assertRaisesRegex(pm_lib.Error, "region open", pm_lib.add_work, "flop", 1)

    def test_a_limit_only_warns(self):
        @pm_lib.region("level")
        def recurse(depth):
            return recurse(depth - 1) + 1 if depth else 0

        with warnings.catch_warnings(record=True) as caught, pm_lib.measure() as run:
            warnings.simplefilter("always")
            self.assertEqual(recurse(300), 300)
            with pm_lib.region("later"):
                pass
        self.assertIn("nest at most", str(caught[0].message))
        self.assertEqual(calls(run)["later"], 1)

    def test_a_missing_sensor_is_none_and_no_error(self):
        check = (
            "assert run.joules is None and run.rows[0]['joules'] is None and run.seconds > 0.4\n"
            "assert run.rows[0]['work_sample'] == 512 and 'Unknown energy' in repr(run)\n"
            "assert pm_lib.read().value is None and pm_lib.read_all() == {}"
        )
        with tempfile.TemporaryDirectory() as empty:
            done = python(BLOCK + check, PMLIB_BACKENDS="", PMLIB_SYSROOT=empty)
        self.assertEqual(done.stderr, "")

    def test_a_bad_setting_is_an_error_that_names_it(self):
        code = """
for call in pm_lib.measure().__enter__, pm_lib.region("a").__enter__, pm_lib.read:
    try:
        call()
    except pm_lib.Error as error:
        print(error)
"""
        self.assertEqual(python(code, PMLIB_INTERVAL="soon").stdout.count("PMLIB_INTERVAL"), 3)

    def test_once_disabled_it_all_succeeds_with_no_figure(self):
        check = "assert run.joules is None and pm_lib.read().value is None; print(run)"
        self.assertIn("PMLIB_DISABLE", python(BLOCK + check, PMLIB_DISABLE="1").stdout)


class Recordings(Case):
    def test_a_recording_and_a_json_report_load_as_a_measurement_does(self):
        with tempfile.TemporaryDirectory() as folder:
            outputs = {"PMLIB_OUTPUT": folder, "PMLIB_REPORT": f"{folder}/report.json"}
            live = python(BLOCK + "pm_lib.finish(); print(run.joules)", **outputs)
            for place in outputs.values():
                run = pm_lib.load(place)
                self.assertEqual((calls(run), run.flags[-1]), ({"train": 1}, "simulated"))
                self.assert_near(run.rows[0]["joules"], float(live.stdout), 25)
                self.assertTrue("SIMULATED" in repr(run) and "SIMULATED" in run._repr_html_())
            self.assertRaisesRegex(pm_lib.Error, "no run other", pm_lib.load, folder, run="other")
            self.assertRaisesRegex(pm_lib.Error, "cannot read", pm_lib.load, f"{folder}/no.json")
