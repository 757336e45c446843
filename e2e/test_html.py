"""The HTML report, used in headless Chromium as a person would use it."""

import json
import shutil
import subprocess
import sys

import pytest
from objects import deployment, node, pod_spec
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)><!--\"'&amp;"
TRAINER = "tbody tr:has(th[title='Deployment/ml/trainer'])"
ZONE = "topology.kubernetes.io/zone"
LOSE_EACH = ("what-if", "k8s", "--nodes", "nodes.json", "--lose-each", ZONE)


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


def write_project(folder, *workloads):
    """The workloads, with a general node and a tainted one in each of three zones."""
    nodes = []
    for zone in "abc":
        nodes += [node(f"general-{zone}", "general"), node(f"db-{zone}", "db", {"key": "db", "effect": "NoSchedule"})]
        for one in nodes[-2:]:
            one["metadata"]["labels"][ZONE] = zone
    (folder / "nodes.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes}))
    (folder / "k8s").mkdir()
    (folder / "k8s/all.yaml").write_text("\n---\n".join(json.dumps(one, indent=1) for one in workloads))
    return folder


def one_to_a_zone(name, replicas):
    term = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": name}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return deployment(name, {**pod_spec("general", "1m", affinity=affinity), "nodeSelector": {}}, replicas=replicas)


def test_findings_show_their_source(report, demo, facts):
    page = report(demo)
    assert shown_rules(page) == rules_of(facts, "error", "warning")
    (finding,) = (finding for finding in facts["findings"] if finding["rule"] == "missing-toleration")
    article = page.locator("article[data-rule=missing-toleration]")
    line = (demo / finding["file"]).read_text().splitlines()[finding["line"] - 1]
    marked = article.locator(f"[data-line='{finding['line']}'] mark").first
    expect(marked).to_have_text(line[finding["column"] - 1 : finding["endColumn"] - 1])
    expect(article).to_contain_text(finding["help"])


def test_the_page_leads_with_the_plan_and_a_bar_before_and_after(afflint, report, demo):
    arguments = ("plan", "--nodes", "cluster.json")
    page = report(demo, arguments, viewport={"width": 390, "height": 800})
    expect(page.locator("h2").first).to_contain_text("Plan: 1 to create, 1 to roll, 1 to scale")
    expect(page.locator(".changes .added").first).to_contain_text("Deployment shop/checkout")
    command = [afflint, *arguments, "--format", "json"]
    (pool,) = json.loads(subprocess.run(command, cwd=demo, capture_output=True, check=True).stdout)["plan"]["pools"]
    for moment in ("before", "after"):
        share = round(100 * pool["requested"][moment]["cpu"] / pool["allocatable"][moment]["cpu"])
        expect(page.get_by_role("img", name=f"cpu {moment}: {share}%")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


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
    page.get_by_role("link", name="error: missing-toleration").click()
    expect(page.locator("article[data-rule=missing-toleration]")).to_be_focused()


def test_the_map_judges_the_replica_that_is_left_out(report, tmp_path):
    page = report(write_project(tmp_path, one_to_a_zone("web", 5)))
    expect(page.locator("tbody .near")).to_have_count(0)
    expect(page.locator("aside .verdict")).to_contain_text("1 replica on general-a. Replica 4 fails")
    page.locator("tbody .barred").first.click()
    expect(page.locator("aside .fails")).to_contain_text(["taint db", "apart from"])


def test_a_what_if_page_leads_with_the_change_and_every_stuck_row(report, tmp_path):
    stuck = [one_to_a_zone(f"stuck-{number}", 3) for number in range(45)]
    page = report(write_project(tmp_path, deployment("sound", pod_spec("general")), *stuck), LOSE_EACH)
    expect(page.locator("header")).to_contain_text("What if each zone is lost in turn?")
    expect(page.locator("h2").first).to_have_text("Losing each zone in turn 45 stuck 1 sound")
    expect(page.locator("h2").last).to_contain_text("Placement before any zone is lost")
    expect(page.locator(".outcomes td.stuck").first).to_be_in_viewport()
    rows = page.locator(".outcomes tbody tr:visible")
    expect(rows).to_have_count(46)
    page.locator("#troubled").check()
    expect(rows).to_have_count(45)
    page.get_by_label("Filter", exact=True).fill("stuck-44")
    expect(rows).to_have_count(1)
    colour = "cell => getComputedStyle(cell).backgroundColor"
    assert len({page.locator(f".outcomes td.{kind}").first.evaluate(colour) for kind in ("stuck", "sound")}) == 2


def test_filters_are_in_the_address(report, demo):
    page = report(demo)
    page.get_by_label("Filter", exact=True).fill("shop/ & =")
    page.reload()
    expect(page.get_by_label("Filter", exact=True)).to_have_value("shop/ & =")
    page.get_by_label("Filter", exact=True).fill("shop/")
    page.locator("[value=error]").uncheck()
    page.locator("#troubled").check()
    shared = page.context.new_page()
    shared.goto(page.url)
    assert shown_rules(shared) == shown_rules(page) != []
    expect(shared.locator("[role=grid] tbody tr")).to_have_count(page.locator("[role=grid] tbody tr").count())


def test_a_link_opens_its_finding_however_far_down(report, tmp_path):
    page = report(write_project(tmp_path, *(one_to_a_zone(f"web-{number}", 5) for number in range(60))))
    last = page.locator("article").last
    expect(last).to_be_hidden()
    shared = page.context.new_page()
    shared.goto(page.url + last.locator(".link").get_attribute("href"))
    expect(shared.locator("article").last).to_be_focused()
    expect(shared.locator("article").last).to_be_in_viewport()


@pytest.mark.parametrize("place", [TRAINER, "article[data-rule=missing-toleration] .title"])
def test_a_name_narrows_the_page_to_its_workload(report, demo, facts, place):
    page = report(demo)
    page.locator(f"{place} a").click()
    expect(page.locator("[role=grid] tbody tr")).to_have_count(1)
    expect(page.locator("aside h3")).to_have_text("Deployment ml/trainer")
    assert shown_rules(page) == ["missing-toleration"]
    page.get_by_label("Only Deployment/ml/trainer").click()
    expect(page.locator("[role=grid] tbody tr")).to_have_count(len(facts["workloads"]))


def test_typing_draws_no_row_again(report, demo):
    page = report(demo)
    page.evaluate("""() => {
      window.added = 0;
      const count = (changes) => changes.forEach((change) => { window.added += change.addedNodes.length; });
      new MutationObserver(count).observe(document.querySelector("[role=grid]"), {childList: true, subtree: true});
    }""")
    page.get_by_label("Filter", exact=True).press_sequentially("shop/web")
    expect(page.locator("[role=grid] tbody tr")).to_have_count(1)
    assert page.evaluate("window.added") == 0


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
    page.get_by_label("Filter", exact=True).fill("ML TRAINER")
    expect(rows).to_have_count(1)
    assert shown_rules(page) == ["missing-toleration"]
    page.get_by_label("Filter", exact=True).fill("no such thing")
    expect(rows).to_have_count(0)
    assert shown_rules(page) == []


def test_the_keyboard_alone(report, demo):
    page = report(demo)
    page.keyboard.press("/")
    expect(page.get_by_label("Filter", exact=True)).to_be_focused()
    page.keyboard.type("shop/")
    page.get_by_role("button", name="Map").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    rows = page.locator("[role=grid] tbody tr")
    steps = [("Home", 0, 0), ("ArrowLeft", 0, 0), ("ArrowUp", 0, 0), ("ArrowRight", 0, 1)]
    steps += [("ArrowDown", 1, 1), ("End", 1, -1)]
    for key, row, column in [*steps, ("PageDown", -1, -1), ("Home", -1, 0), ("PageUp", 0, 0)]:
        page.keyboard.press(key)
        expect(rows.nth(row).locator("td[tabindex]").nth(column)).to_be_focused()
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


def test_on_a_phone_the_reasons_of_a_cell_come_into_view(report, demo):
    page = report(demo, viewport={"width": 390, "height": 800})
    cell = page.locator(f"{TRAINER} .near").last
    cell.evaluate("cell => cell.scrollIntoView({block: 'end'})")
    cell.focus()
    for part in (cell, page.locator("aside .verdict"), page.locator("aside .fails")):
        expect(part).to_be_in_viewport(ratio=0.95)
    assert page.locator("aside").evaluate("aside => aside.scrollWidth <= aside.clientWidth")


@pytest.mark.parametrize("width", [390, 640])
def test_whole_names_stay_beside_the_cells_on_a_narrow_screen(report, demo, tmp_path, width):
    names = [f"kube-prometheus-stack-prometheus-node-exporter-{end}" for end in ("blue", "green")]
    write_project(tmp_path, *(deployment(name, pod_spec("general")) for name in names))
    shutil.copy(demo / "nodes.json", tmp_path)
    page = report(tmp_path, viewport={"width": width, "height": 800})
    name, last = page.locator("tbody th").first, page.locator("tbody tr").first.locator("td").last
    last.click()
    for part in (name, last):
        expect(part).to_be_in_viewport(ratio=0.95)
    assert name.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    assert name.bounding_box()["width"] < width / 2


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
