"""Charts and tables as the desk draws them."""

import frappe
import pytest
from playwright.sync_api import expect

from tests.chat_page import HOSTILE_PROSE, HOSTILE_TEXT, block
from tests.harness.session import make_user
from tests.scripted_model import call
from tests.site.sidebar import open_sidebar

pytestmark = pytest.mark.usefixtures("worker")

LONG = "A category with a name far too long for any axis, number"
TODOS = call("query", sql="SELECT description, idx AS score, allocated_to FROM tabToDo ORDER BY idx")
OVERLAPS = """labels => labels.map(label => label.parentNode.getBoundingClientRect().x)
    .filter((x, n, all) => n && x - all[n - 1] < 14).length"""


def user_with_todos(descriptions, *roles, **fields):
    user = make_user(*roles, **fields)
    for position, text in enumerate(descriptions, 1):
        # Saving would clean the text up. An import or another app might not.
        frappe.get_doc({"doctype": "ToDo", "description": text, "allocated_to": user, "idx": position}).db_insert()
    frappe.db.commit()
    return user


def middle(shape):
    box = shape.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def point_at(chat, shape):
    shape.scroll_into_view_if_needed()
    chat.page.mouse.move(*middle(shape))
    return chat.last.locator(".graph-svg-tip")


def test_text_from_records_and_models_stays_text_in_every_kind_of_chart(desk, model):
    chat = open_sidebar(desk(user_with_todos(HOSTILE_TEXT), "note"))
    chat.watch_for_leaks()
    model.script(TODOS)
    model.respond = HOSTILE_PROSE + block("chart", result="r1", type="bar", x="description", title=HOSTILE_TEXT[0])
    answer = chat.ask(HOSTILE_TEXT[0])
    expect(answer.locator(".erp-ai-axis span")).to_have_text(HOSTILE_TEXT)
    assert [row[0] for row in chat.rows()] == HOSTILE_TEXT
    for position, text in enumerate(HOSTILE_TEXT):
        bar, label = (answer.locator(part).nth(position) for part in ("rect.bar", ".erp-ai-axis span"))
        expect(point_at(chat, bar)).to_contain_text(text)
        assert middle(label)[0] == pytest.approx(middle(bar)[0], abs=2)
    for kind in ("Pie", "Donut"):
        chat.button(f"{kind} chart").click()
        expect(answer.locator(".erp-ai-legend span")).to_have_text(HOSTILE_TEXT)
        answer.locator(f".{kind.lower()}-path").first.dispatch_event("mousemove")
        expect(answer.locator(".graph-svg-tip")).to_contain_text(HOSTILE_TEXT[0])
    chat.assert_unharmed()

    model.respond = block("chart", result="r1", type="line", x="allocated_to", y=["score"], series="description")
    answer = chat.ask("As series")
    expect(answer.locator(".erp-ai-legend span")).to_have_text(HOSTILE_TEXT)
    tip = point_at(chat, answer.locator("circle").nth(1))
    expect(tip.locator(".tooltip-label")).to_have_text(HOSTILE_TEXT)
    chat.assert_unharmed()


def test_charts_show_negative_and_missing_values_and_many_long_labels(desk, model):
    chat = open_sidebar(desk(user_with_todos([f"{LONG} {n}" for n in range(40)]), "note"))
    sql = "SELECT description, idx - 10 AS margin, NULLIF(idx, 20) AS units FROM tabToDo ORDER BY idx"
    model.script(call("query", sql=sql), block("chart", result="r1", type="bar"))
    answer = chat.ask("Margins?")
    expect(answer.locator("rect.bar")).to_have_count(80)
    loss, gain = (answer.locator(".dataset-0 rect.bar").nth(n).bounding_box() for n in (0, 39))
    assert loss["y"] == pytest.approx(gain["y"] + gain["height"], abs=1)
    labels = answer.locator(".erp-ai-axis span")
    assert labels.count() > 10 and labels.evaluate_all(OVERLAPS) == 0

    chat.button("Line chart").click()
    assert answer.locator(".dataset-1 path").get_attribute("d").count("M") == 2

    model.script(block("chart", result="r1", type="donut", y=["units"]))
    answer = chat.ask("Shares?")
    expect(answer.locator(".donut-path")).to_have_count(10)
    expect(answer.locator(".erp-ai-legend span")).to_have_text([*(f"{LONG} {n}" for n in range(39, 30, -1)), "30 more"])
    expect(answer.locator(".erp-ai-legend b").last).to_have_text("476")


@pytest.fixture
def german_numbers():
    def use(number_format):
        settings = frappe.get_single("System Settings")
        settings.update({"number_format": number_format}).save()
        frappe.db.commit()

    before = frappe.db.get_single_value("System Settings", "number_format")
    use("#.###,##")
    yield
    use(before)


def test_figures_follow_the_number_format_to_the_last_digit(desk, model, german_numbers):
    chat = open_sidebar(desk(user_with_todos(["One"]), "note"))
    sql = "SELECT description, idx * 12345678901234567.89 AS huge, idx * 1234.56 AS small FROM tabToDo"
    model.script(call("query", sql=sql))
    model.respond = block("chart", result="r1", type="bar", y=["small"]) + block("table", result="r1")
    answer = chat.ask("How much?")
    assert chat.rows() == [["One", "12.345.678.901.234.567,89", "1.234,56"]]
    expect(answer.locator(".y.axis")).to_contain_text("1,5K")
    expect(point_at(chat, answer.locator("rect.bar"))).to_contain_text("1.234,56")


def test_only_a_user_who_may_export_can_download(desk, model):
    model.respond = lambda request: block("table", result="r1") if request.messages[-1]["role"] == "tool" else TODOS
    for roles in ([], ["System Manager"]):
        chat = open_sidebar(desk(user_with_todos(["=cmd()"], *roles), "note"))
        chat.ask("My tasks?")
        if roles:
            assert b"'=cmd()" in chat.download("CSV")
        else:
            expect(chat.button("Download CSV")).to_be_disabled()
            expect(chat.last).to_contain_text("You are not allowed to export ToDo.")


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_axe_finds_nothing_serious_in_the_sidebar_or_on_the_page(desk, model, theme):
    user = user_with_todos(["One", "Two"], desk_theme=theme)
    chat = open_sidebar(desk(user, "note", viewport={"width": 1400, "height": 1600}))
    model.script(TODOS, f"**Both** of them.{block('chart', result='r1', type='bar')}")
    chat.ask("My tasks?").get_by_text("How I got this").click()
    chat.button("Good answer").click()
    assert chat.serious_faults(".erp-ai-sidebar, .erp-ai-opener") == []
    chat.button("Open as a page").click()
    expect(chat.root.locator(".erp-ai-title")).to_be_visible()
    assert chat.serious_faults() == []
