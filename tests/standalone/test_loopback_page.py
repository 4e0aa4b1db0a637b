"""The page's server, as the command starts it, from the checkout and from an installed copy."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import requests

from tests.harness.service import run, wait_until

CHECKOUT = Path(__file__).parents[2]
METHOD = "/api/method/erp_ai.api."


class Demo:
    def __init__(self, printed):
        self.address, self.origin = re.search(r"((http://127\.0\.0\.1:\d+)/\?token=\S+)", printed).groups()
        self.session = requests.Session()
        self.page = self.session.get(self.address)

    def post(self, path, **arguments):
        return self.session.post(self.origin + path, json=arguments)

    def call(self, name, **arguments):
        return self.post(METHOD + name, **arguments).json()["message"]

    def ask(self, message):
        turn = self.call("send", message=message, conversation=None)["turn"]
        return wait_until(lambda: self.call("events", turn=turn)["turn"], "the answer")


@contextlib.contextmanager
def running(command, environment, folder):
    options = {"env": environment, "cwd": folder, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "demo"], **options) as process:
        try:
            yield Demo(process.stdout.readline())
        finally:
            process.terminate()


@pytest.fixture
def demo(environment, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    with running(
        [sys.executable, "-m", "erp_ai.standalone"], environment | {"TMPDIR": str(temporary)}, CHECKOUT
    ) as each:
        yield each
    assert not list(temporary.iterdir()), "the sample was left behind"


def check_demo(demo):
    assets = re.findall(r'"(/assets/[^"]+)"', demo.page.text)
    assert assets and all(demo.session.get(demo.origin + asset).ok for asset in assets)
    endings = [demo.ask(starter)["ending"] for starter in demo.call("start")["starters"]]
    assert {ending.get("grade") for ending in endings} == {"verified"}
    assert all("<table>" in ending["html"] for ending in endings)
    charts = [json.loads(text) for each in endings for text in re.findall(r"```chart\n(.*)", each["markdown"])]
    assert charts and all(demo.post("/chart", chart=chart).text.count("<svg") == 1 for chart in charts)


def test_the_demo_answers_pages_and_exports_with_no_model(demo):
    check_demo(demo)
    where = {"conversation": demo.call("conversations")[0]["id"], "result": "r1"}
    assert 'data-result="r1"' in demo.call("result_page", **where)["html"]
    assert demo.post(METHOD + "export", format="xlsx", **where).content.startswith(b"PK")
    assert demo.call("query", sql="SELECT 1 AS one")["rows"] == [[1]]
    assert demo.ask("Why is the sky blue?")["ending"]["kind"] == "not_configured"


def test_only_the_printed_address_gets_in(demo):
    start, token = demo.origin + METHOD + "start", demo.address.partition("=")[2]
    assert requests.get(start, headers={"Authorization": f"token {token}"}).ok
    refused = [
        requests.get(demo.origin),
        requests.get(start),
        requests.get(start, params={"token": "wröng"}),
        requests.get(demo.address, headers={"Host": "rebound.invalid"}),
        demo.session.post(start, headers={"Origin": "http://127.0.0.1:1"}),
        demo.session.get(demo.origin + METHOD + "send", params={"message": "Hi"}),
    ]
    assert [reply.status_code for reply in refused] == [403] * 6
    assert refused[0].text == "Open the whole address that the command printed, with its token."
    assert not any(reply.cookies for reply in refused)
    assert "default-src 'self'" in demo.page.headers["Content-Security-Policy"]


def test_bad_requests_say_what_is_wrong(demo):
    replies = [
        demo.post(METHOD + "send"),
        demo.post(METHOD + "events", turn="x", after="soon"),
        demo.post(METHOD + "events", turn="x"),
        demo.post(METHOD + "stored"),
        demo.post("/chart", chart={"type": "radar"}),
    ]
    assert [reply.status_code for reply in replies] == [417, 417, 403, 404, 417]
    assert replies[1].json()["message"].startswith("after: ")


@pytest.mark.parametrize("kind", ["bar", "line", "pie", "donut"])
@pytest.mark.parametrize("values", [[1.5, None, -3], [0, 0, 0], [None] * 3, [1e15, 1e-9, 1]])
def test_a_chart_is_an_image_in_which_labels_stay_text(kind, values):
    from erp_ai.standalone.drawing import Drawing

    chart = {"type": kind, "labels": ["<script>x</script>", "a & b\x00", "c"], "datasets": [{"values": values}]}
    svg = ElementTree.fromstring(Drawing(chart=chart).svg("#,###.##"))
    assert not [node for node in svg.iter() if node.tag.endswith("script")]
    assert "<script>x</script>" in "".join(svg.itertext()) or not any(values)


def texts(labels, names, width):
    """Each text of a bar chart, and where it is."""
    from erp_ai.standalone.drawing import Drawing

    datasets = [{"name": name, "values": [1] * len(labels)} for name in names]
    svg = Drawing(chart={"type": "bar", "labels": labels, "datasets": datasets}, width=width).svg("#,###.##")
    nodes = [node for node in ElementTree.fromstring(svg).iter() if node.tag.endswith("text")]
    return {node.text: (node.get("x"), node.get("y")) for node in nodes}


def test_a_narrow_chart_keeps_its_names_apart_and_gives_each_series_a_line():
    found = texts([f"SAL-ORD-2026-0000{n}" for n in (3, 4)], ["Outstanding", "Overdue"], 300)
    assert {"SAL-ORD-…26-00003", "SAL-ORD-…26-00004"} <= set(found)
    assert found["Outstanding"][1] != found["Overdue"][1]


def test_months_run_from_left_to_right_however_many_they_are():
    found = texts([f"2026-{month:02}" for month in range(1, 13)], ["Sales"], 320)
    places = [place for text, place in sorted(found.items(), key=str) if str(text).startswith("2026")]
    across = [float(x) for x, _ in places]
    assert 1 < len(places) < 12 and across == sorted(set(across))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A copy of the checkout as it stands, so that building leaves nothing in the real one."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(["git", *identity, *step], cwd=folder)
    return folder


def test_a_wheel_and_a_git_install_both_run_the_demo(repository, environment, tmp_path):
    run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, repository])
    run([sys.executable, "-m", "venv", tmp_path / "venv"])
    (wheel,) = tmp_path.glob("*.whl")
    pip, command = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/erp-ai"
    environment.pop("PYTHONPATH", None)

    run([pip, "install", "--no-deps", wheel])
    with pytest.raises(RuntimeError, match="needs the standalone extra"):
        run([command, "demo"], env=environment, cwd=tmp_path)

    # Older releases of pip reject a named requirement whose URL has no host.
    url = repository.as_uri().replace("file://", "git+file://localhost")
    for requirement in (f"{wheel}[standalone]", f"erp_ai[standalone] @ {url}"):
        run([pip, "uninstall", "--yes", "erp_ai"], cwd=tmp_path)
        run([pip, "install", "--no-compile", requirement], cwd=tmp_path)
        with running([command], environment, tmp_path) as demo:
            check_demo(demo)
