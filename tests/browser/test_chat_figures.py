"""Tables, charts, and text that tries to be more than text."""

import csv
import io

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.chat_page import HOSTILE_PROSE, HOSTILE_TEXT, Pause, block
from tests.scripted_model import call

ORDERS = call("query", sql="SELECT customer, total FROM orders ORDER BY customer")
NOTES = call("query", sql="SELECT body, score FROM notes ORDER BY score")
TABLE = block("table", result="r1")
CHART = block("chart", type="bar", result="r1", title="Totals")


def test_a_table_is_paged_and_sorted_over_the_whole_result(chat, model):
    model.script(ORDERS, block("table", result="r1", title="Orders"))
    answer = chat.ask("Orders?")
    extent = answer.locator(".erp-ai-note")
    assert chat.rows()[0] == ["C01", "1,000.25"]
    assert chat.rows("tfoot")[0][1] == "1,830,457.50"
    expect(answer.locator("td.erp-ai-number").first).to_have_css("text-align", "end")

    for rows in ("26–50", "51–60"):
        chat.button("Next rows").click()
        expect(extent).to_have_text(f"Rows {rows} of 60.")
    expect(chat.button("Next rows")).to_be_disabled()

    for order, first in (("descending", ["C60", "60,015.00"]), ("ascending", ["C01", "1,000.25"])):
        chat.button("Total").press("Enter")
        expect(answer.get_by_role("columnheader", name="Total", exact=True)).to_have_attribute("aria-sort", order)
        assert chat.rows()[0] == first
    expect(chat.button("Total")).to_be_focused()
    expect(answer.locator("figcaption")).to_have_text("Orders")


def test_a_table_with_a_limit_sorts_and_downloads_its_own_rows(chat, model):
    largest = call("query", sql="SELECT customer, total FROM orders ORDER BY total DESC")
    model.script(largest, block("table", result="r1", title="The largest orders", limit=5))
    answer = chat.ask("The largest orders?")
    chat.button("Customer").click()
    expect(answer.get_by_role("columnheader", name="Customer")).to_have_attribute("aria-sort", "ascending")
    assert [row[0] for row in chat.rows()] == ["C56", "C57", "C58", "C59", "C60"]
    assert chat.rows("tfoot") == [["Total of these 5 rows", "290,072.50"], ["Total of all rows", "1,830,457.50"]]
    assert len(chat.download("CSV").splitlines()) == 6
    expect(chat.button("Next rows")).to_have_count(0)

    chat.button("Show all rows").click()
    expect(answer.locator(".erp-ai-note")).to_have_text("Rows 1–25 of 60.")
    expect(answer.locator("figcaption")).to_have_count(0)
    assert len(chat.download("CSV").splitlines()) == 61
    chat.button("Show fewer rows").click()
    expect(answer.locator("figcaption")).to_have_text("The largest orders")
    assert [row[0] for row in chat.rows()] == ["C60", "C59", "C58", "C57", "C56"]


def test_bars_that_are_switched_to_a_pie_get_one_remainder(chat, model):
    model.script(ORDERS, CHART)
    expect(chat.ask("Orders?").locator(".erp-ai-canvas img")).to_be_visible()
    with chat.page.expect_request("**/chart") as drawn:
        chat.button("Pie chart").click()
    assert drawn.value.post_data_json["chart"]["labels"] == [*(f"C{n}" for n in range(60, 51, -1)), "51 more"]


def test_a_download_is_named_after_its_question(chat, model):
    model.script(ORDERS, block("table", result="r1"))
    chat.ask("Which orders?")
    with chat.page.expect_download() as started:
        chat.button("Download CSV").click()
    assert started.value.suggested_filename == "Which orders.csv"


def test_a_screen_reader_hears_the_lines_of_an_answer_apart(chat, model):
    model.script("Hello\nthere.")
    chat.ask("Hi")
    expect(chat.root.get_by_role("status")).to_contain_text("Hello there.")


def test_downloads_hold_every_row_and_no_formula(chat, model):
    model.script(ORDERS, TABLE, NOTES, block("table", result="r2"))
    chat.ask("Orders?")
    assert len(list(csv.reader(io.StringIO(chat.download("CSV").decode("utf-8-sig"))))) == 61
    chat.ask("Notes?")
    cell = openpyxl.load_workbook(io.BytesIO(chat.download("Excel"))).active["A6"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_copy_gives_the_words_and_the_table_without_the_charts_data(chat, model):
    model.script(ORDERS, f"Here they are.{CHART}")
    chat.ask("Orders?")
    chat.button("Copy answer").click()
    expect(chat.root.get_by_role("status")).to_have_text("Copied")
    copied = chat.page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("Here they are.") and "60,015.00" in copied and "datasets" not in copied


def test_a_charts_type_can_be_switched(chat, model):
    model.script(ORDERS, CHART)
    image = chat.ask("Orders?").locator(".erp-ai-canvas img")
    bars = image.get_attribute("src")
    with chat.page.expect_request("**/chart") as drawn:
        chat.button("Line chart").click()
    assert drawn.value.post_data_json["chart"]["type"] == "line"
    expect(image.first).not_to_have_attribute("src", bars)
    expect(image).to_have_count(1)


def test_a_chart_is_drawn_again_when_the_system_turns_dark(chat, model):
    model.script(ORDERS, CHART)
    expect(chat.ask("Orders?").locator(".erp-ai-canvas img")).to_be_visible()
    with chat.page.expect_request("**/chart") as drawn:
        chat.page.emulate_media(color_scheme="dark")
    assert drawn.value.post_data_json["dark"] is True


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT customer, total - 5000 AS margin FROM orders",
        "SELECT customer, total, total * 2 AS twice FROM orders",
        "SELECT a.customer || b.body AS pair, a.total FROM orders a CROSS JOIN notes b",
    ],
    ids=["negative values", "several series", "rows left out"],
)
def test_no_pie_is_offered_where_it_would_mislead(chat, model, sql):
    model.script(call("query", sql=sql), CHART)
    chat.ask("Orders?")
    expect(chat.button("Line chart")).to_be_visible()
    expect(chat.button("Pie chart")).to_have_count(0)


def test_a_broken_chart_block_or_a_failed_drawing_leaves_the_table(chat, model):
    model.script(ORDERS)
    model.respond = block("chart", type="radar", result="r1", x="no_such_column")
    assert chat.ask("Orders?").locator(".erp-ai-canvas").count() == 0
    assert chat.rows()[0] == ["C01", "1,000.25"]

    model.respond = CHART
    chat.page.route("**/chart", lambda route: route.abort())
    expect(chat.ask("As bars")).to_contain_text("The chart could not be drawn")
    assert chat.rows()[0] == ["C01", "1,000.25"]


def test_text_from_records_models_and_users_stays_text(chat, model):
    pause = Pause()
    chat.watch_for_leaks()
    chart = block("chart", type="pie", result="r1", title=HOSTILE_TEXT[0])
    model.script(call("query", sql=HOSTILE_TEXT[0]), NOTES, pause.between(HOSTILE_PROSE, chart))
    model.respond = HOSTILE_PROSE + chart
    chat.send(HOSTILE_TEXT[0])
    expect(chat.draft).to_contain_text("away")
    chat.assert_unharmed()
    pause.resume()
    expect(chat.finished().locator(".erp-ai-canvas img")).to_be_visible()
    chat.last.get_by_text("How I got this").click()
    assert [row[0] for row in chat.rows()[:4]] == HOSTILE_TEXT
    chat.assert_unharmed()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 375)])
def test_axe_finds_nothing_serious_and_nothing_overflows(chat, model, scheme, width):
    chat.page.emulate_media(color_scheme=scheme)
    chat.page.set_viewport_size({"width": width, "height": 2400})
    expect(chat.root.get_by_text("What would you like to know?")).to_be_visible()
    assert chat.serious_faults("html") == []
    model.script(ORDERS)
    model.respond = f"About 987,654 in {'very' * 40} long words.{CHART}"
    chat.ask("Orders?").get_by_text("How I got this").click()
    chat.button("Edit question").click()
    assert chat.serious_faults("html") == []
    assert chat.root.get_by_role("region").evaluate("region => region.scrollWidth <= region.clientWidth")
    chat.button("History").click()
    expect(chat.root.locator(".erp-ai-title")).to_be_visible()
    assert chat.serious_faults("html") == []
