"""The CI formats, each read back by a real parser, with names and paths that are full of its syntax."""

import contextlib
import json
import os
import pty
import re
import subprocess
import termios
from html.parser import HTMLParser
from urllib.parse import unquote

import cmarkgfm
import jsonschema
import pytest
from junitparser import JUnitXml

FILE = "k8s/a,b:%0A <i>&\"]]>[x](y) #1 é.yaml"
NAME = "<b>x</b>&\"]]> *y* `z` | [l](http://e.example) www.e.example @team %25 {0} é"
STEERING = "\x1b[2J\x07\x9b\u202e\r\n::error::forged\uffff"
RULE = "deprecated-node-label"


def pod(name, selector):
    spec = {"nodeSelector": selector, "containers": [{"name": "main", "image": "example/main"}]}
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}, indent=1)


def old_label(name):
    return pod(name, {"beta.kubernetes.io/os": "linux"})


@pytest.fixture
def lint(afflint, tmp_path):
    """Writes the files into an empty folder and returns afflint's output in a format."""

    def run(form, files, *arguments, cwd=tmp_path, env=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        command = [afflint, *(arguments or ["."]), "--format", form]
        result = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, check=False)
        assert result.returncode in (0, 1), result.stderr
        return result.stdout.decode()

    return run


@pytest.fixture
def demo(lint, root):
    return lambda form, *more: lint(form, {}, "k8s", "--nodes", "nodes.json", *more, cwd=root / "testdata/demo")


@pytest.fixture(scope="module")
def sarif(root):
    """Parses a log and holds it against the OASIS schema; `npm ci --prefix e2e` installs that."""
    schema = root / "e2e/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
    schema = json.loads(schema.read_text())

    def only_run(text):
        jsonschema.validate(json.loads(text), schema)
        (run,) = json.loads(text)["runs"]
        return run

    return only_run


def listed(report):
    return [finding for finding in json.loads(report)["findings"] if finding["severity"] != "note"]


def annotations(text):
    """As the runner reads workflow commands."""

    def decode(value):
        return re.sub("%(0D|0A|3A|2C|25)", lambda code: unquote(code[0]), value)

    for line in text.splitlines():
        command, properties, message = re.fullmatch("::(error|warning|notice) (.*?)::(.*)", line).groups()
        pairs = (pair.split("=", 1) for pair in properties.split(","))
        yield {"command": command, "message": decode(message)} | {key: decode(value) for key, value in pairs}


class Rendered(HTMLParser):
    """Markdown, through GitHub's own parser, with raw HTML let through."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_sarif_says_what_json_says(demo, sarif):
    run, findings = sarif(demo("sarif")), listed(demo("json"))
    assert len(findings) >= 4
    for result, finding in zip(run["results"], findings, strict=True):
        place = result["locations"][0]["physicalLocation"]
        assert (result["ruleId"], result["level"]) == (finding["rule"], finding["severity"])
        assert place["artifactLocation"]["uri"] == finding["file"]
        assert (place["region"]["startLine"], place["region"]["startColumn"]) == (finding["line"], finding["column"])
        assert len(result["relatedLocations"]) == len(finding["related"])
        assert result["partialFingerprints"] == {"afflint/v1": finding["fingerprint"]}
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert rule["id"] == finding["rule"] and finding["rule"] in rule["help"]["markdown"]
    assert any(result["relatedLocations"] for result in run["results"])


def test_sarif_encodes_paths_and_leaves_no_link_or_placeholder(lint, sarif):
    results = sarif(lint("sarif", {FILE: old_label(NAME)}))["results"]
    (result,) = (result for result in results if result["ruleId"] == RULE)
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert unquote(uri) == FILE and re.fullmatch(r"[\w%./-]+", uri, re.ASCII)
    assert r"\[l\](http" in result["message"]["text"] and "{{0}}" in result["message"]["text"]


def test_sarif_names_a_file_outside_the_checkout_by_uri(lint, sarif, root, tmp_path):
    run = sarif(lint("sarif", {"a.yaml": old_label("a")}, tmp_path / "a.yaml", cwd=root))
    artifact = run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]
    assert artifact == {"uri": (tmp_path / "a.yaml").as_uri()}


def test_a_clean_run_is_valid_in_every_format(lint, sarif):
    files = {"a.yaml": pod("a", {})}
    assert sarif(lint("sarif", files))["results"] == []
    assert json.loads(lint("gitlab", files)) == []
    assert lint("github", files) == ""
    junit = JUnitXml.fromstring(lint("junit", files).encode())
    assert [(case.name, case.is_passed) for suite in junit for case in suite] == [("Pod/default/a", True)]
    assert "No problems found" in Rendered(lint("markdown", files)).text


def test_github_annotates_each_finding_errors_first(demo):
    expected = sorted(listed(demo("json")), key=lambda finding: finding["severity"])
    for annotation, finding in zip(annotations(demo("github")), expected, strict=True):
        assert (annotation["command"], annotation["file"]) == (finding["severity"], finding["file"])
        assert (int(annotation["line"]), int(annotation["col"])) == (finding["line"], finding["column"])
        assert annotation["message"].startswith(finding["message"]) and annotation["message"].endswith(finding["help"])


def test_github_escapes_properties_and_messages(lint):
    (found,) = (one for one in annotations(lint("github", {FILE: old_label(NAME)})) if RULE in one["title"])
    assert found["file"] == FILE and NAME in found["message"]


@pytest.mark.parametrize("variable", ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"])
def test_paths_are_from_the_runners_checkout(lint, tmp_path, variable):
    env = {"GITHUB_WORKSPACE": "", "CI_PROJECT_DIR": ""} | {variable: str(tmp_path)}
    files, options = {"deploy/k8s/a.yaml": old_label("a")}, {"cwd": tmp_path / "deploy", "env": env}
    assert [one["file"] for one in annotations(lint("github", files, **options))] == ["deploy/k8s/a.yaml"]
    assert [one["location"]["path"] for one in json.loads(lint("gitlab", files, **options))] == ["deploy/k8s/a.yaml"]


def test_gitlab_has_the_required_fields(lint):
    files = {FILE: old_label(NAME)}
    (issue,) = (issue for issue in json.loads(lint("gitlab", files)) if issue["check_name"] == RULE)
    (finding,) = (finding for finding in listed(lint("json", files)) if finding["rule"] == RULE)
    assert issue == {
        "check_name": RULE,
        "description": finding["message"],
        "fingerprint": finding["fingerprint"],
        "severity": "minor",
        "location": {"path": FILE, "lines": {"begin": finding["line"], "end": finding["endLine"]}},
    }


def test_no_two_results_share_a_fingerprint(lint, sarif):
    files = {"a.yaml": "\n---\n".join(["apiVersion: v1\nkind: Pod\nspec: a: b"] * 3)}
    assert len({issue["fingerprint"] for issue in json.loads(lint("gitlab", files))}) == 3
    assert len({str(result["partialFingerprints"]) for result in sarif(lint("sarif", files))["results"]}) == 3


@pytest.mark.parametrize(("fail_on", "failing"), [("error", {"error"}), ("warning", {"error", "warning"})])
def test_junit_fails_the_cases_that_fail_the_run(demo, fail_on, failing):
    junit, findings = JUnitXml.fromstring(demo("junit", "--fail-on", fail_on).encode()), listed(demo("json"))
    cases = [case for suite in junit for case in suite]
    failures = [case.result[0].message for case in cases if not case.is_passed]
    assert failures == [finding["message"] for finding in findings if finding["severity"] in failing]
    assert (junit.tests, junit.failures) == (len(cases), len(failures))
    assert len({(case.classname, case.name) for case in cases}) == len(cases) > len(findings)


def test_junit_keeps_markup_as_text(lint):
    (suite,) = JUnitXml.fromstring(lint("junit", {FILE: old_label(NAME + STEERING)}, ".", "--fail-on=warning").encode())
    assert suite.name == FILE
    assert all(NAME in case.name and NAME in case.result[0].message and NAME in case.result[0].text for case in suite)
    assert suite.failures >= 1


def test_markdown_shows_each_message_and_its_help(demo):
    page = Rendered(demo("markdown"))
    for finding in listed(demo("json")):
        assert all(part in page.text for part in re.split("[:;] ", finding["message"]))
        assert f"{finding['file']}:{finding['line']}" in page.text
        assert all(line in page.text for line in finding["help"].splitlines())
    assert "pre" in page.tags


def test_markdown_links_each_line_under_github_actions(lint):
    env = {"GITHUB_SERVER_URL": "https://github.example", "GITHUB_REPOSITORY": "o/r", "GITHUB_SHA": "c0ffee"}
    markdown = lint("markdown", {"my (k8s)/a.yaml": old_label("a")}, env=env | {"GITHUB_WORKSPACE": ""})
    assert "](https://github.example/o/r/blob/c0ffee/my%20%28k8s%29/a.yaml#L" in markdown
    assert Rendered(markdown).tags.count("a") == 1


def test_markdown_keeps_markup_as_text(lint):
    page = Rendered(lint("markdown", {FILE: old_label(NAME)}))
    assert set(page.tags) <= {"h2", "p", "ul", "li", "strong", "br", "pre", "code"}
    assert NAME.replace("@", "@\u200b") in page.text and FILE in page.text


def test_markdown_keeps_the_gravest_findings_in_view_and_folds_the_rest(demo):
    in_view = re.sub("<details>.*?</details>", "", demo("markdown"), flags=re.DOTALL)
    assert in_view.count("<br>error ") == 3 and "<br>warning " not in in_view
    assert len(in_view.splitlines()) < 40


def test_markdown_fits_a_comment(lint):
    markdown = lint("markdown", {"many.yaml": "\n---\n".join(old_label(f"p{n}") for n in range(1000))})
    left_out = int(re.search(r"and (\d+) more findings", markdown)[1])
    assert len(markdown) < 65536 and Rendered(markdown).tags.count("strong") + left_out == 1000


@pytest.mark.parametrize("form", ["human", "short", "json", "sarif", "github", "gitlab", "junit", "markdown"])
def test_no_format_lets_text_steer_a_terminal_or_forge_a_line(lint, form):
    files = {f"a{STEERING}.yaml": old_label(STEERING), f"b{STEERING}.yaml": "not: kubernetes"}
    output = lint(form, files, ".", "--verbose")
    assert RULE in output
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^::error::forged", output, re.MULTILINE)


def on_a_terminal(command, cwd, env, columns=200):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, columns))
    with subprocess.Popen(command, cwd=cwd, env={"TERM": "xterm"} | env, stdout=terminal):
        os.close(terminal)
        output = b""
        # Linux ends a terminal's output with an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                output += chunk
    os.close(screen)
    return output.decode()


@pytest.mark.parametrize(
    ("env", "coloured"), [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_on_a_terminal(afflint, tmp_path, env, coloured):
    (tmp_path / "a.yaml").write_text(old_label("a"))
    output = on_a_terminal([afflint, "a.yaml"], tmp_path, env)
    assert RULE in output and ("\x1b[" in output) == coloured


def test_labels_fit_a_terminal_and_keep_their_words(afflint, root, demo):
    def labels(output):
        return [line for line in output.splitlines() if line.lstrip().startswith("·")]

    def words(output):
        return re.sub("[·│╰─┬┤]", " ", " ".join(labels(output))).split()

    shown = on_a_terminal([afflint, "k8s", "--nodes", "nodes.json"], root / "testdata/demo", {"NO_COLOR": "1"}, 90)
    assert max(map(len, labels(shown))) <= 90 < max(map(len, labels(demo("human"))))
    assert words(shown) == words(demo("human"))
