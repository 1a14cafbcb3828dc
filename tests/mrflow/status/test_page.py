"""The status page in a real browser, offline and live."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from selenium.webdriver import ActionChains

import mrflow
from mrflow.runtime.driver.history import find_run
from mrflow.runtime.events.log import read_log
from mrflow.runtime.events.types import TaskDone
from mrflow.stats.history import History
from mrflow.status.page import page as page_of
from mrflow.status.timeline import film
from tests.mrflow.status.browser import chromium
from tests.mrflow.status.large_run import enlarged
from tests.support.scripts import ROOT, run, run_cli, write

pytestmark = pytest.mark.usefixtures("folder", "state")

COUNT = """lines = LOAD '*.txt';
words = FOREACH lines GENERATE FLATTEN(WORDS(seen(line))) AS word;
counts = FOREACH (GROUP words BY word) GENERATE group AS word, COUNT(words) AS n;
STORE counts INTO 'counts.csv';"""
MARKUP = "</script><img/src=x/onerror=document.title='taken'><!--\x1b[2J\u202e"
AS_TEXT = MARKUP.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")


def seen(line: str) -> str:
    if line == "bad":
        raise ValueError("no words")
    mrflow.counter("lines").add(1)
    return line


GATES = {"the sat": threading.Event(), "the end": threading.Event()}
REACHED = threading.Event()


def waiting(line: str) -> str:
    if line in GATES:
        REACHED.set()
        GATES[line].wait(60)
    return line


def count_words(function=seen, **options):
    write({"0.txt": "the the cat\n" * 5, "1.txt": "the sat\nbad\n", "2.txt": "the end\n"})
    settings = {"split_size": 100, "without": "insert_combiners", "max_bad_records": 1}
    return run(COUNT, functions={"seen": function}, **settings | options)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def page(browser):
    yield browser
    assert browser.complaints() == []


def test_a_report_shows_the_run_and_replays_it(page, folder):
    tasks = count_words(report="run.html").stats["tasks"]["run"]
    page.open((folder / "run.html").as_uri())
    assert page.text("#status") == "succeeded"
    assert page.tiles().items() >= {"Tasks done": f"{tasks} / {tasks}", "Read": "80 B"}.items()
    assert page.all(".key")[:2] == ["'the'\n<script>:3 12", "'cat'\n<script>:3 5"]
    assert page.colours() == {"map", "reduce"}
    assert page.all(".bars > span")
    totals = page.text("#totals")
    assert "lines\t7" in totals
    assert re.search("ValueError.*\t1", totals)
    assert "counts.csv\t4" in totals

    page.slide(0)
    assert (page.text("#status"), page.tiles()["Tasks done"]) == ("running", "0 / 0+")
    assert page.all(".key") == []
    assert "waiting" in page.text("#totals") and "counts.csv\t4" not in page.text("#totals")
    page.slide(0.95)
    page.driver.find_element("id", "play").click()
    page.wait_for(lambda: page.text("#status") == "succeeded")
    assert page.text("#totals") == totals


def test_the_timeline_explains_a_bar_and_zooms(page, folder):
    count_words()
    history = History(enlarged(list(read_log(find_run().log)), tasks=4, workers=1))
    write({"run.html": page_of(film(history, "killed"))})
    page.open((folder / "run.html").as_uri())
    canvas = page.driver.find_element("id", "timeline")

    def pointing(x):
        return ActionChains(page.driver, duration=0).move_to_element_with_offset(canvas, x, -10)

    pointing(-200).perform()
    assert page.text("#tip").startswith("job 1 map, task 3\nsuperseded · 20 s")
    pointing(-200).click_and_hold().move_by_offset(50, 0).release().perform()
    assert page.colours() == {"dropped"}
    pointing(0).double_click().perform()
    assert page.colours() == {"map", "reduce", "dropped", "backup"}


def test_a_loop_is_drawn_once_and_each_job_can_be_chosen(page, folder):
    params = {"data": ROOT / "examples/data", "out": "ranks.csv", "tolerance": 0.5}
    jobs = run(ROOT / "examples/pagerank.mrf", params=params, report="run.html").stats["jobs"]
    page.open((folder / "run.html").as_uri())
    assert len(page.all(".job")) == len(jobs)
    assert len(page.all("#graph path")) >= len(jobs) - 1
    assert f"round {max(job['rounds'] for job in jobs)}" in page.text("#graph")
    page.driver.find_element("css selector", ".job[value='3']").click()
    assert page.all("#job small").count("job 3") == 3


def test_markup_and_escapes_stay_text_in_the_report_of_a_failed_run(page, folder):
    def check(key: str) -> str:
        raise ValueError(key)

    def counting(key: str) -> str:
        mrflow.counter(key).add(1)
        mrflow.counter("__proto__").add(1)
        return key

    write({"<b>.txt": f"{MARKUP}\n" * 2})
    script = """a = FOREACH (LOAD '<b>.txt') GENERATE counting(line) AS line;
        STORE (GROUP a BY line) INTO '<i>.jsonl'; sh true;
        DUMP (FOREACH (LOAD '<b>.txt') GENERATE check(line));"""
    with pytest.raises(mrflow.RunError):
        run(script, functions={"check": check, "counting": counting}, report="run.html")
    page.open((folder / "run.html").as_uri())
    assert page.text("#status") == "failed"
    assert AS_TEXT in page.text("#error")
    assert "<img/src=x" in page.text(".key")
    assert "<b>.txt" in page.text("#graph")
    assert {AS_TEXT, "__proto__", "<i>.jsonl"} <= set(page.all("#totals td"))
    assert "failed" in page.colours()
    assert page.all("img, main i:not(#legend i)") == []
    assert page.driver.title == "<script> · failed · mrflow"
    assert not re.search("[\x1b\u202e]", page.text("body"))


def test_a_killed_run_is_reported_as_far_as_its_log_goes(page, folder):
    count_words()
    log = find_run().log
    first_done = [type(event) for _, event in read_log(log)].index(TaskDone)
    with open(log, "r+b") as file:
        file.truncate(sum(map(len, file.readlines()[: first_done + 2])) + 20)
    assert run_cli("report", "-o", "run.html").code == 0
    page.open((folder / "run.html").as_uri())
    assert (page.text("#status"), page.tiles()["Tasks done"]) == ("killed", "1 / 3+")
    assert "at least" in page.text("body")


def test_ten_thousand_tasks_leave_the_setbacks_in_sight(page, folder):
    count_words()
    history = History(enlarged(list(read_log(find_run().log)), tasks=5000))
    write({"run.html": page_of(film(history, "killed"))})
    assert (folder / "run.html").stat().st_size < 2_000_000
    page.open((folder / "run.html").as_uri())
    expected = {"Tasks done": "10,000 / 10,000", "Retries": "10", "Backups": "2"}
    assert page.tiles().items() >= expected.items()
    assert page.colours() == {"map", "reduce", "retry", "backup", "failed", "dropped"}
    assert page.text("#totals").count("the disk is full") == 10
    assert len(page.all("main *")) < 1000
    page.slide(0.25)
    assert "reduce" not in page.colours()
    assert 2000 < int(page.tiles()["Tasks done"].split()[0].replace(",", "")) < 3000


def test_the_live_page_outlasts_a_dropped_connection_and_keeps_its_ending(page, capsys):
    with ThreadPoolExecutor() as pool:
        done = pool.submit(count_words, waiting, ui=True)
        try:
            assert REACHED.wait(60)
            page.open(re.search(r"http://127\.0\.0\.1:\d+/\S+/", capsys.readouterr().err)[0])
            assert (page.text("#status"), page.tiles()["Tasks done"]) == ("running", "1 / 3+")
            page.driver.set_network_conditions(offline=True, latency=0, throughput=0)
            GATES["the sat"].set()
            page.wait_for(lambda: page.text("#status") == "disconnected")
            page.driver.delete_network_conditions()
            page.wait_for(lambda: page.text("#status") == "running")
            assert all("DISCONNECTED" in each for each in page.complaints())
            page.wait_for(lambda: page.tiles()["Tasks done"] == "2 / 3+")
        finally:
            for gate in GATES.values():
                gate.set()
        done.result()
    page.wait_for(lambda: page.text("#status") != "running")
    assert page.text("#status") == "succeeded"
    assert page.all(".key")[0] == "'the'\n<script>:3 12"
