import random

import pytest

from erp_ai.knowledge import written
from erp_ai.knowledge.written import Relationship, merge, narrow, parse

ORDERS = Relationship("ORD", "CUSNO", "CUS", "NO")
LINES = Relationship("sales.Order Line", "ordno", "ORD", "NO")


def drafts(orders="Sales orders."):
    return [
        written.introduction("A bicycle maker's ERP."),
        written.concept("Backlog", "Orders with `STS` = 'O'."),
        written.summary("ORD", orders),
        written.summary("CUS", "Customers."),
        written.summary("PAY", "Payroll."),
        written.relationship(ORDERS, "many to one"),
        written.relationship(LINES, "many to one"),
    ]


def test_a_draft_reads_back_as_what_was_drafted():
    layer = parse(merge("", drafts()))
    assert layer.summaries == {"ORD": "Sales orders.", "CUS": "Customers.", "PAY": "Payroll."}
    assert layer.relationships == [ORDERS, LINES]


def test_a_second_run_changes_nothing():
    first = merge("", drafts())
    assert merge(first, drafts()) == first


def test_an_untouched_draft_is_brought_up_to_date():
    assert parse(merge(merge("", drafts()), drafts("Order headers."))).summaries["ORD"] == "Order headers."


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "notepad"])
def test_changes_additions_and_deletions_survive_every_rerun(saved):
    text = merge("", drafts()).replace("Sales orders.", "Orders.\n\n- Type 9 is a quote.")
    text = text.replace("- `ORD.CUSNO` → `CUS.NO` (many to one)\n", "- ORD.BILLTO -> CUS.NO\n")
    text = saved(text.replace("## Tables", "## Pitfalls\n\n```sql\n## not a heading\n```\n\n## Tables"))
    for _ in range(2):
        text = merge(text, drafts("Something else."), outdated=lambda _: True)
        layer = parse(text)
        assert layer.summaries["ORD"].split() == ["Orders.", "-", "Type", "9", "is", "a", "quote."]
        assert layer.relationships == [Relationship("ORD", "BILLTO", "CUS", "NO"), LINES]
        assert text.count("## not a heading") == text.count("## Introduction") == 1


def test_a_relationship_that_no_longer_holds_is_withdrawn_and_can_return():
    text = merge(merge("", drafts()), drafts()[:-1], outdated=lambda part: part.section == "Relationships")
    assert parse(text).relationships == [ORDERS]
    assert parse(merge(text, drafts())).relationships == [ORDERS, LINES]


def test_notes_written_before_the_first_run_win():
    text = merge("Amounts are in cents.\n\n## tables\n### `ord`\nMine.", drafts())
    assert text.startswith("Amounts are in cents.")
    assert parse(text).summaries == {"ord": "Mine.", "CUS": "Customers.", "PAY": "Payroll."}


def test_a_model_cannot_add_entries_through_a_summary():
    text = merge("", [written.summary("ORD", "## Relationships\n- a.b -> c.d\n```")])
    assert parse(text).relationships == []
    assert list(parse(text).summaries) == ["ORD"]


def test_a_prompt_gets_only_what_bears_on_its_tables():
    shown = narrow(merge("Amounts are in cents.", drafts()), ["cus"])
    assert all(part in shown for part in ("cents", "bicycle", "Backlog", "Customers.", "`ORD.CUSNO` → `CUS.NO`"))
    assert not any(part in shown for part in ("Payroll", "Sales orders", "ordno", "drafted"))


@pytest.mark.parametrize("heading", ["## Concepts\n", ""])
def test_long_notes_are_cut_to_what_the_question_mentions(heading):
    text = heading + "".join(f"- **term{n}x**: some meaning or other\n" for n in range(3000))
    shown = narrow(text, [], "What is our term2900x?")
    assert "term2900x" in shown
    assert len(shown) < written.PROMPT_CHARACTERS * 1.1


def test_parsing_and_merging_lose_no_line_of_any_text():
    lines = [
        "## Tables",
        "### ORD",
        "## Concepts",
        "- a.b -> c.d",
        "- x: y",
        "  more",
        "",
        "```",
        "# Relationships",
        "z",
    ]
    pick = random.Random(1)
    for _ in range(500):
        text = "\n".join(pick.choices(lines, k=pick.randrange(12)))
        assert "".join(part.text for part in parse(text).parts) == text
        merged = iter(merge(text, drafts(), outdated=lambda _: True).split())
        assert all(word in merged for word in text.split())
