"""Pages that change under the reader's hands, in Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect
from support.browser import visit
from support.monitor import address_of

pytestmark = pytest.mark.browser


def test_refreshes_keep_the_focus_the_click_the_open_attempt_and_a_page_of_rows(bench, page):
    program = bench.write("""
        def wait_for(name):
            while not os.path.exists(name):
                time.sleep(0.05)
        def hold(n):
            print("first line", flush=True)
            wait_for("print")
            print("second line", flush=True)
            wait_for("end" if n < 2 else "shrink")
        sc = SparkContext("local[12]")
        print(sc.uiWebUrl, flush=True)
        sc.range(12, numSlices=12).foreach(hold)
    """)
    with bench.start("submit", "--conf", "spark.ui.port=0", program) as driver:
        visit(page, f"{address_of(driver.stdout.readline())}/?only=running&order=started")
        expect(page.locator(".pager")).to_contain_text("1–10 of 12")
        button, elapsed = page.locator(".attempts tbody button").first, page.locator(".tile strong").first
        button.focus()
        expect(elapsed).not_to_have_text(elapsed.inner_text())
        expect(button).to_be_focused()

        button.hover()
        page.mouse.down()
        with page.expect_response(re.compile("/attempts")):
            pass
        page.mouse.up()
        expect(page.locator("dialog")).to_contain_text("first line")
        (bench.folder / "print").touch()
        expect(page.locator("dialog")).to_contain_text("second line")
        page.get_by_text("Close").click()

        page.get_by_text("Next").click()
        expect(page.locator(".pager")).to_contain_text("11–12 of 12")
        (bench.folder / "shrink").touch()
        expect(page.locator(".pager")).to_have_count(0)
        expect(page.locator(".attempts tbody tr")).to_have_count(2)

        (bench.folder / "end").touch()
        expect(page.locator("#trouble")).to_contain_text("The monitor has stopped")
        expect(page.locator("main > section > .title .badge")).to_have_text("succeeded")
        expect(page.locator(".notice")).to_have_text("The run has ended: succeeded")


def test_the_graph_follows_the_running_stage_and_a_killed_driver_keeps_its_prints(bench, page):
    steps = "".join(f"pairs = pairs.partitionBy({1 + n % 2})\n" for n in range(8))
    program = bench.write(
        'sc = SparkContext("local[1]")\nprint(sc.uiWebUrl, flush=True)\npairs = sc.parallelize([(1, 1)])\n'
        f"{steps}pairs.foreach(lambda _: print('last words', flush=True) or time.sleep(600))"
    )
    with bench.start("submit", "--conf", "spark.ui.port=0", program, stderr=subprocess.DEVNULL) as driver:
        visit(page, address_of(driver.stdout.readline()))
        expect(page.locator(".attempts")).to_contain_text("last words")
        running = page.locator(".stage[data-state=running]")
        expect(running).to_contain_text("Stage 8")
        assert 0 < running.bounding_box()["x"] < 1280 - 300
        page.locator(".attempts tr", has_text="last words").click()
        driver.kill()
        expect(page.locator("dialog")).to_contain_text(re.compile("dead.*last words.*may be missing", re.DOTALL))
