"""The HTML report, used in headless Chromium as a person would use it."""

import json
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)><!--\"'&amp;"
TRAINER = "tbody tr:has(th[title='Deployment/ml/trainer'])"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def report(afflint, browser, tmp_path):
    """Opens the report of a folder. At the end, the page must have asked for nothing and raised nothing."""
    contexts, incidents, file = [], [], tmp_path / "report.html"

    def open_report(folder, arguments=("k8s", "--nodes", "nodes.json"), **options):
        result = subprocess.run([afflint, *arguments, "--format", "html"], cwd=folder, capture_output=True, check=False)
        assert result.returncode in (0, 1), result.stderr
        file.write_bytes(result.stdout)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda incident: incidents.append(incident))
        page.on("request", lambda request: request.url == file.as_uri() or incidents.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert incidents == []


@pytest.fixture(scope="module")
def demo(root):
    return root / "testdata/demo"


@pytest.fixture(scope="module")
def facts(afflint, demo):
    command = [afflint, "k8s", "--nodes", "nodes.json", "--format", "json"]
    return json.loads(subprocess.run(command, cwd=demo, capture_output=True, check=False).stdout)


def shown_rules(page):
    return sorted(page.locator("article:not([hidden]) h3 code").all_text_contents())


def rules_of(facts, *severities):
    return sorted(finding["rule"] for finding in facts["findings"] if finding["severity"] in severities)


def test_findings_show_their_source(report, demo, facts):
    page = report(demo)
    assert shown_rules(page) == rules_of(facts, "error", "warning")
    (finding,) = (finding for finding in facts["findings"] if finding["rule"] == "missing-toleration")
    article = page.locator("article[data-rule=missing-toleration]")
    line = (demo / finding["file"]).read_text().splitlines()[finding["line"] - 1]
    marked = article.locator(f"[data-line='{finding['line']}'] mark").first
    expect(marked).to_have_text(line[finding["column"] - 1 : finding["endColumn"] - 1])
    expect(article).to_contain_text(finding["help"])


def test_findings_need_no_script(report, demo, facts):
    assert shown_rules(report(demo, java_script_enabled=False)) == rules_of(facts, "error", "warning", "note")


def test_the_map_holds_every_placed_replica(report, demo, facts):
    page = report(demo)
    for workload in facts["workloads"]:
        row = page.locator(f"tbody tr:has(th[title='{workload['id']}'])")
        assert sum(map(int, row.locator(".placed").all_text_contents())) == workload["placed"]
        expect(row.locator(".tally")).to_have_text(f"{workload['placed']}/{workload['replicas']}")


def test_a_cell_tells_why(report, demo):
    page = report(demo)
    expect(page.locator(f"{TRAINER} .near")).to_have_count(2)
    page.locator(f"{TRAINER} .near").last.click()
    expect(page.locator("aside .where")).to_contain_text("Pool gpu, zone eu-west-1")
    expect(page.locator("aside .fails")).to_have_count(1)
    expect(page.locator("aside .verdict")).to_contain_text("dedicated=gpu:NoSchedule")
    page.get_by_role("button", name="error: missing-toleration").click()
    expect(page.locator("article[data-rule=missing-toleration]")).to_be_focused()


def test_filters(report, demo, facts):
    page = report(demo)
    rows = page.locator("[role=grid] tbody tr")
    page.locator("[value=warning]").uncheck()
    assert shown_rules(page) == rules_of(facts, "error")
    page.locator("#troubled").check()
    expect(rows).to_have_count(len({f["workload"] for f in facts["findings"] if f["severity"] == "error"}))
    page.get_by_label("Rule").select_option("missing-toleration")
    expect(rows).to_have_count(1)
    page.get_by_label("Rule").select_option("")
    page.get_by_label("Filter").fill("ML TRAINER")
    expect(rows).to_have_count(1)
    assert shown_rules(page) == ["missing-toleration"]
    page.get_by_label("Filter").fill("no such thing")
    expect(rows).to_have_count(0)
    assert shown_rules(page) == []


def test_the_keyboard_alone(report, demo):
    page = report(demo)
    page.keyboard.press("/")
    expect(page.get_by_label("Filter")).to_be_focused()
    page.keyboard.type("shop/")
    page.locator("#theme").focus()
    page.keyboard.press("Tab")
    rows = page.locator("[role=grid] tbody tr")
    steps = [("Home", 0, 0), ("ArrowLeft", 0, 0), ("ArrowUp", 0, 0), ("ArrowRight", 0, 1)]
    steps += [("ArrowDown", 1, 1), ("End", 1, -1)]
    for key, row, column in [*steps, ("PageDown", -1, -1), ("Home", -1, 0), ("PageUp", 0, 0)]:
        page.keyboard.press(key)
        expect(rows.nth(row).locator("[tabindex]").nth(column)).to_be_focused()
        expect(page.locator("aside h3")).to_contain_text(rows.nth(row).locator("th").inner_text().split()[0])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("article:focus")).to_be_in_viewport()


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_the_theme_follows_the_system_and_the_button(report, demo, scheme, dark):
    page = report(demo, color_scheme=scheme)
    is_dark = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128"
    assert page.evaluate(is_dark) == dark
    page.locator("#theme").click()
    assert page.evaluate(is_dark) != dark


def test_a_phone_needs_no_sideways_scrolling(report, demo):
    page = report(demo, viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_markup_in_names_stays_text(report, tmp_path):
    labels = {"pool": MARKUP, "topology.kubernetes.io/zone": MARKUP}
    taints = [{"key": MARKUP, "effect": "NoSchedule"}]
    node = {"metadata": {"name": MARKUP, "labels": labels}, "spec": {"taints": taints}}
    spec = {"containers": [{"name": "main", "image": "example/main"}]}
    (tmp_path / "k8s").mkdir()
    (tmp_path / "nodes.json").write_text(json.dumps({"apiVersion": "v1", "kind": "Node"} | node))
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": MARKUP}, "spec": spec}
    (tmp_path / "k8s/<img src=x>.json").write_text(json.dumps(pod))
    (tmp_path / "k8s/<img src=y>.yaml").write_text("not: kubernetes")
    page = report(tmp_path)
    for part in ("article h3", "thead b", "tbody th", "aside h3", "aside .where", "aside dl"):
        expect(page.locator(part).first).to_contain_text(MARKUP)
    expect(page.locator("figcaption").first).to_contain_text("k8s/<img src=x>.json")
    expect(page.locator("details")).to_contain_text("k8s/<img src=y>.yaml")
    expect(page.locator("img")).to_have_count(0)


def test_with_no_snapshot_there_is_no_map(report, demo):
    page = report(demo, ["k8s"])
    expect(page.locator("header")).to_contain_text("No cluster snapshot")
    expect(page.get_by_role("grid")).to_have_count(0)
    assert "selector-affinity-conflict" in shown_rules(page)


def test_a_thousand_workloads_are_drawn_a_page_at_a_time(report, root, tmp_path):
    subprocess.run([sys.executable, root / "bench/generate.py", tmp_path / "bench", "1"], check=True)
    page = report(tmp_path / "bench")
    rows = page.locator("[role=grid] tbody tr")
    expect(rows).to_have_count(50)
    assert page.evaluate("document.querySelectorAll('*').length") < 5000
    rows.last.locator("td").last.click()
    page.keyboard.press("ArrowDown")
    expect(rows).to_have_count(100)
    page.locator("#troubled").check()
    expect(rows).to_have_count(10)
