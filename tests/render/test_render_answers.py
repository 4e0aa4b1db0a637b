import json
import random
import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from erp_ai.errors import Refused
from erp_ai.render.answer import draft, render
from erp_ai.render.links import document_url, report_url
from erp_ai.render.terminal import answer_text
from erp_ai.results import Field, Record, Result
from erp_ai.source import Profile

PROFILE = Profile(date(2027, 1, 2), desk="/app")
SALES = Result(
    [Field("customer", link="Customer"), Field("sales", "money", currency="USD")],
    [["Summit Cycles", Decimal("12345.678")], ["O'Brien & Sons", Decimal("500")]],
    totals={"sales": Decimal("12845.678")},
    basis="Larkspur Cycles, this quarter",
)
MONTHLY = Result(
    [Field("month"), Field("region"), Field("sales", "money", currency="USD")],
    [["Jan", "East", 1], ["Jan", "West", 2], ["Feb", "West", 4]],
)
TAGS = {"p", "br", "ul", "ol", "li", "pre", "code", "blockquote", "hr", "a", "strong", "em", "s", "mark", "div"}
TAGS |= {"figure", "figcaption", "table", "thead", "tbody", "tfoot", "tr", "th", "td", *(f"h{n}" for n in range(1, 7))}


def nines(text):
    """Here, the figures with no source are those made of nines."""
    return [match.span() for match in re.finditer(r"(?<![\d.,])9[9,.]*9(?!\d)", text)]


def answer(text, result=SALES, profile=PROFILE, records=None, **options):
    known = list(result.records()) if records is None else records
    return render(text, {"r1": result}.get, profile, known, nines, **options)


def fence(kind, **spec):
    return f"```{kind}\n{json.dumps(spec)}\n```\n"


def chart_of(rendered):
    return json.loads(re.search(r"```chart\n(.*)\n```", rendered.markdown)[1])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.links, self.text = [], set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def both(rendered):
    """Our HTML, and what a reader that trusts its input makes of our Markdown."""
    trusting = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    trusting.validateLink = lambda _: True
    return Page(rendered.html), Page(trusting.render(rendered.markdown))


def test_a_table_is_filled_from_its_result_with_links_totals_and_basis():
    rendered = answer(fence("table", result="r1"))
    assert rendered.markdown == (
        "| Customer | Sales (USD) |\n"
        "| --- | ---: |\n"
        "| [Summit Cycles](/app/customer/Summit%20Cycles) | 12,345.678 |\n"
        "| [O'Brien & Sons](/app/customer/O%27Brien%20%26%20Sons) | 500.00 |\n"
        "| **Total** | **12,845.678** |\n\n"
        "_Larkspur Cycles, this quarter_"
    )
    assert (rendered.results, rendered.problems, rendered.unverified) == (["r1"], [], [])


def test_a_table_takes_columns_a_title_and_a_limit_and_says_what_it_left_out():
    markdown = answer(fence("table", result="r1", columns=["Sales"], title="Best", limit=1)).markdown
    assert markdown.startswith("**Best**\n\n| Sales (USD) |\n| ---: |\n| 12,345.678 |\n")
    assert "Total of all rows: 12,845.678" in markdown
    assert "This table has 1 of 2 rows." in markdown


@pytest.mark.parametrize("kinds", [["chart"], ["chart", "table"], ["table", "chart"], ["chart", "chart"]])
def test_a_chart_has_its_table_exactly_once(kinds):
    rendered = answer("".join(fence(kind, result="r1", x="customer", y=["sales"]) for kind in kinds))
    assert [page.tags.count("table") for page in both(rendered)] == [1, 1]
    assert chart_of(rendered) == {
        "type": "bar",
        "title": "",
        "labels": ["Summit Cycles", "O'Brien & Sons"],
        "datasets": [{"name": "Sales (USD)", "values": [12345.678, 500]}],
    }


def test_a_chart_pivots_on_a_series_and_leaves_gaps_empty():
    chart = chart_of(answer(fence("chart", type="line", result="r1", x="month", y="sales", series="region"), MONTHLY))
    assert chart["labels"] == ["Jan", "Feb"]
    assert chart["datasets"] == [{"name": "East", "values": [1, None]}, {"name": "West", "values": [2, 4]}]


def test_a_chart_value_that_a_float_would_change_stays_exact():
    result = replace(SALES, rows=[["A", Decimal("12345678901234567.89")]])
    assert chart_of(answer(fence("chart", result="r1"), result))["datasets"][0]["values"] == ["12345678901234567.89"]


def test_a_pie_keeps_its_shares_right():
    many = replace(SALES, rows=[[f"C{n}", 10] for n in range(30)])
    chart = chart_of(answer(fence("chart", type="pie", result="r1"), many))
    assert (chart["labels"][-1], sum(chart["datasets"][0]["values"])) == ("21 more", 300)
    loss = replace(SALES, rows=[["A", 5], ["B", -2]])
    assert chart_of(answer(fence("chart", type="donut", result="r1"), loss))["type"] == "bar"


def test_a_chart_says_when_it_left_rows_out():
    rendered = answer(fence("chart", result="r1"), replace(SALES, rows=[[f"C{n}", n] for n in range(300)]))
    assert len(chart_of(rendered)["labels"]) == 100
    assert "The chart shows 100 of the rows" in rendered.markdown
    assert "Rows 1–200 of 300." in rendered.markdown
    assert "Rows 1–25 of 300." in rendered.html


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ('{"result": "r1", "x": "client"}', "The columns are: customer, sales"),
        ('{"result": "r1", "y": ["customer"]}', "does not hold numbers"),
        ('{"result": "r1", "type": "radar"}', "bar, line, pie, donut"),
        ('{"result": "r1", "limit": -1}', "limit"),
        ('{"result": "r1", "x": ', "JSON"),
    ],
)
def test_a_broken_chart_falls_back_to_its_table(body, problem):
    rendered = answer(f"```chart\n{body}\n```")
    assert "```" not in rendered.markdown
    assert "| 12,345.678 |" in rendered.markdown
    assert problem in rendered.problems[0]


def test_an_unknown_or_refused_result_is_a_problem_and_shows_no_data():
    def refuse(_):
        raise Refused("Your permissions have changed.")

    unknown = answer(fence("table", result="r7"))
    refused = render(fence("table", result="r1"), refuse, PROFILE, [], nines)
    assert "There is no result r7" in unknown.problems[0]
    assert "permissions" in refused.problems[0]
    assert unknown.markdown == refused.markdown == "_This table could not be shown._"
    assert unknown.results == refused.results == []


@pytest.mark.parametrize(
    "text",
    [
        '```table {"result": "r1"}```',
        '```table {"result": "r1"}\n```',
        '```json\n{"result": "r1"}\n```',
        '```Table\r\n{"result": "r1"}\r\n```',
        '- Here:\n  ```table\n  {"result": "r1"}\n  ```',
        '```table\n{"result": "r1"}',
    ],
)
def test_the_slips_of_small_models_still_give_the_table(text):
    assert all("12,345.678" in page.text and "table" in page.tags for page in both(answer(text)))


@pytest.mark.parametrize(
    "text",
    [
        "Sales were **9,999.99**.",
        "| A | B |\n|---|---|\n| x | 9,999.99 |",
        "```\ntotal = 9,999.99\n```",
        "`9,999.99`",
        "[9,999.99](/app/customer)",
        fence("table", result="r1", title="Up 9,999.99"),
        fence("chart", result="r1", title="Up 9,999.99"),
        fence("chart", labels=["a"], datasets=[{"name": "n", "values": [9999.99]}]),
        fence("chart", type="radar", data={"labels": ["a"], "datasets": [{"label": "n", "data": ["9999.99"]}]}),
    ],
)
def test_a_figure_with_no_source_is_marked_wherever_the_model_wrote_it(text):
    rendered = answer(text)
    assert [figure.replace(",", "") for figure in rendered.unverified] == ["9999.99"]
    assert "9,999.99 (unverified)" in rendered.markdown
    assert re.search(r'<mark class="erp-ai-unverified"[^>]*>9,999.99</mark>', rendered.html)


def test_filled_in_data_and_addresses_are_not_taken_for_the_models_figures():
    result = replace(SALES, rows=[["Shop 99", 999]])
    rendered = answer(fence("chart", result="r1", limit=99) + "[it](/app/customer/Shop%2099?a=99)", result)
    assert rendered.unverified == []


def test_a_final_answer_that_a_model_writes_itself_renders_the_same():
    first = answer(fence("chart", result="r1", title="Sales"))
    second = answer(first.markdown)
    assert chart_of(second) == chart_of(first)
    assert Page(second.html).tags.count("table") == 1
    assert Page(second.html).links == Page(first.html).links


def test_each_basis_is_shown_once():
    tables = fence("table", result="r1", columns=["sales"]) + fence("table", result="r1")
    markdown = answer(tables, notes=[SALES.basis, "Drafts are left out"]).markdown
    assert markdown.count(SALES.basis) == 1
    assert markdown.endswith("_Drafts are left out_")


def test_known_records_are_linked_in_prose_but_not_lookalikes_numbers_or_ambiguous_names():
    names = {"Sales Invoice": ["SINV-7"], "Customer": ["Summit", "Summit Cycles", "Atlas", "1001"]}
    names |= {"Supplier": ["Atlas", "東京商事"], "Currency": ["USD"]}
    records = [Record(table, name) for table in names for name in names[table]]
    text = "SINV-70, SINV-7-1 and X-SINV-7 differ from SINV-7. Summit Cycles' 1001 USD, Atlas, は東京商事です `Summit`"
    for page in both(answer(text, records=records)):
        assert page.links == [
            "/app/sales-invoice/SINV-7",
            "/app/customer/Summit%20Cycles",
            "/app/supplier/%E6%9D%B1%E4%BA%AC%E5%95%86%E4%BA%8B",
            "/app/customer/Summit",
        ]


@pytest.mark.parametrize(
    ("written", "live"),
    [
        ("/app/customer/Summit%20Cycles", "/desk/customer/Summit%20Cycles"),
        ("/app/Customer/Summit Cycles", "/desk/customer/Summit%20Cycles"),
        ("/app/sales-invoice?status=Overdue", "/desk/sales-invoice?status=Overdue"),
        ("/desk/sales-invoice/view/report", "/desk/sales-invoice/view/report"),
        ("/app/query-report/Accounts Receivable", "/desk/query-report/Accounts%20Receivable"),
        ("/app/sales-order/new-sales-order-1", "/desk/sales-order/new"),
        ("/app/todo?cmd=logout&sid=1", "/desk/todo"),
        ("/app/todo/view/../../../api/method/logout", None),
        ("/app/%2e%2e/api", None),
        ("/api/method/logout", None),
        ("//example.invalid/app/customer", None),
        ("https://example.invalid/app/customer/Summit%20Cycles", None),
        ("javascript:alert(1)", None),
    ],
)
def test_only_links_into_this_desk_are_live(written, live):
    for page in both(answer(f"[here]({written})", profile=replace(PROFILE, desk="/desk"))):
        assert page.links == ([live] if live else [])
        assert page.text.strip() == "here"


def test_a_link_to_a_document_that_no_tool_saw_is_dead_and_unverified():
    rendered = answer("See [it](/app/sales-invoice/SINV-404).")
    assert (rendered.markdown, rendered.unverified) == ("See it (unverified).", ["SINV-404"])


def test_an_escaped_link_stays_as_it_is_and_its_figures_are_checked():
    assert Page(answer(r"\[a\](/app/x y)").html).text == "[a](/app/x y)"
    assert answer(r"\[a\](/app/999)").unverified == ["999"]


def test_without_a_desk_nothing_is_linked():
    text = "Summit Cycles [list](/app/customer)\n" + fence("table", result="r1")
    assert [page.links for page in both(answer(text, profile=Profile(PROFILE.today)))] == [[], []]


def test_addresses_carry_any_characters():
    assert document_url(PROFILE, Record("Item Group", "A/B (50%) #1?")) == (
        "/app/item-group/A%2FB%20%2850%25%29%20%231%3F"
    )
    filters = {"company": "A & B", "party": ["X"], "show": True, "empty": None, "to": date(2027, 1, 2)}
    assert report_url(PROFILE, "General Ledger", filters) == (
        "/app/query-report/General%20Ledger?company=A%20%26%20B&party=%5B%22X%22%5D&show=1&to=2027-01-02"
    )


PIECES = [
    *"`*_\\|![]()<>&#-a \n",
    *["<b>", "</b>", "<script>", '<img src="x" onerror="y">', "&lt;", "&#60;", "&#10;", "&#27;", "\x1b[2J"],
    *["![x](//h.invalid/a)", "[x](http://h.invalid)", "<http://h.invalid>", "http://h.invalid", "(/app/todo)"],
    *["[x][r]", "\n[r]: //h.invalid\n", "``", "```", "~~~", "**", "~~", "1.", "99", "Summit Cycles"],
    *["\n\n", "\n    ", "\n> ", "\n- ", "\n|-|-|\n"],
]


def hostile(seed):
    choose = random.Random(seed)
    return "".join(choose.choices(PIECES, k=choose.randint(1, 16)))


def test_nothing_that_a_model_writes_becomes_markup_or_a_foreign_link():
    for text in map(hostile, range(1500)):
        rendered = answer(text)
        for page in (*both(rendered), Page(draft(text))):
            assert set(page.tags) <= TAGS, text
            assert page.attributes <= {"href", "class", "title", "start", "scope", "style"}, text
            assert all(link.startswith("/app/") for link in page.links), text
        assert "\x1b" not in rendered.markdown + rendered.html + answer_text(rendered.markdown), text


def test_whatever_a_record_says_is_shown_as_it_is():
    for text in map(hostile, range(500)):
        result = Result([Field("name", link="Note", label=text), Field("n", "integer")], [[text, 1]], basis=text)
        for page in both(answer(fence("chart", result="r1"), result)):
            assert set(page.tags) <= TAGS, text
            assert all(link.startswith("/app/note/") for link in page.links), text
            assert page.tags.count("td") == 2, text
            assert text.replace("\n", " ").replace("\x1b", "").strip() in page.text, text


def test_a_bare_address_is_not_left_for_a_reader_to_link():
    assert answer("https://h.invalid or www.h.invalid").markdown == r"https\://h.invalid or www\.h.invalid"


@pytest.mark.parametrize("text", ["*" * 5000 + "a" + "*" * 5000, "> " * 500 + "a", "![" * 500 + "a" + "](x)" * 500])
def test_deep_nesting_does_not_fail(text):
    assert set(Page(answer(text).html).tags) <= TAGS


def test_a_draft_hides_blocks_and_whatever_is_unfinished():
    text = (
        "Top **sales**:\n\n" + fence("chart", result="r1") + "\nSee [it](/app/customer/Summit).\n\n```sql\nSELECT\n```"
    )
    for end in range(len(text)):
        assert not re.search("result|`|/app|<pre", draft(text[:end])), text[:end]
    assert draft(text) == "<p>Top <strong>sales</strong>:</p>\n<p>See it.</p>\n<pre><code>SELECT</code></pre>"


def test_a_terminal_gets_bars_and_lined_up_columns():
    result = replace(SALES, rows=[["東京 <A>", 100], ["B_*", 50]], totals={}, basis="")
    assert answer_text(answer("- **Top** two\n\n" + fence("chart", result="r1"), result).markdown).splitlines() == [
        "- Top two",
        "",
        "Sales (USD)",
        "東京 <A>  " + "█" * 40,
        "B_*       " + "█" * 20,
        "",
        "Customer  Sales (USD)",
        "--------  -----------",
        "東京 <A>       100.00",
        "B_*             50.00",
    ]


def test_digits_in_a_known_name_are_no_figure():
    rendered = answer("Studio 99 bought 999, and Studio 99,999.", records=[Record("Customer", "Studio 99")])
    assert rendered.unverified == ["999", "99,999"]


def test_a_terminal_draws_every_series_though_two_share_a_name():
    chart = fence("chart", labels=["May"], datasets=[{"values": [100]}, {"values": [50]}])
    lines = answer_text(answer(chart).markdown).splitlines()
    assert lines[:2] == ["May  Value  " + "█" * 40, "May  Value  " + "█" * 20]
