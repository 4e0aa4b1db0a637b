"""The manual says what the code does."""

import ast
import json
import re
from pathlib import Path
from typing import get_args

import pytest

from erp_ai import results
from erp_ai.agent.events import Event
from erp_ai.agent.request import MAX_QUESTION
from erp_ai.chat.service import MAX_TURNS
from erp_ai.errors import ErrorKind
from erp_ai.sql import bind, parse

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text(encoding="utf-8") for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}
API = PAGES[ROOT / "docs/api.md"]


def rows(text, heading=""):
    """The cells of each row, in the tables whose first heading starts with `heading`."""
    tables = re.findall(rf"^\| *{heading}.*\n\|[-|: ]+\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for table in tables for line in table.splitlines()]


def names(cell):
    """Those in code spans, but not the values and remarks in brackets."""
    return re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", cell))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_docs_leads_somewhere():
    broken = []
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert len(PAGES) > 1 and not broken


def test_every_source_file_that_the_docs_name_exists():
    named = {path for text in PAGES.values() for path in re.findall(r"`((?:erp_ai|tests)/[\w./-]*)`", text)}
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_every_rpc_method_is_documented_with_its_arguments_and_verb():
    module = ast.parse((ROOT / "erp_ai/api.py").read_text(encoding="utf-8"))  # importing it would need Frappe
    written = {
        node.name: ({each.arg for each in node.args.args}, "changes=True" in ast.unparse(node.decorator_list[0]))
        for node in module.body
        if isinstance(node, ast.FunctionDef)
    }
    documented = {names(method)[0]: (set(names(given)), "POST" in method) for method, given, _ in rows(API, "Method")}
    assert written and documented == written


def test_every_event_and_error_kind_is_documented():
    written = {event.model_fields["type"].default: set(event.model_fields) - {"type"} for event in get_args(Event)}
    assert {names(kind)[0]: set(names(fields)) for kind, fields, _ in rows(API, "`type`")} == written
    assert names(API.partition("Error kinds:")[2].partition(".")[0]) == list(get_args(ErrorKind))


@pytest.mark.parametrize(
    ("row", "fields"),
    [
        ("Temperature", ["temperature"]),
        ("Tool rounds", ["max_rounds"]),
        ("Timeout", ["timeout"]),
        ("Context", ["context_tokens"]),
        ("SQL attempts", ["sql_attempts", "critic_rounds"]),
        ("Keep result rows", ["result_days"]),
        ("Keep usage", ["log_days"]),
        ("Questions a minute", ["questions_per_minute"]),
        ("Questions in progress", ["running_turns"]),
        ("Tokens a day", ["daily_tokens"]),
        ("`query`, `run_tool`", ["calls_per_minute"]),
    ],
)
def test_settings_have_their_documented_defaults(row, fields):
    settings = json.loads((ROOT / "erp_ai/erp_ai/doctype/erp_ai_settings/erp_ai_settings.json").read_text("utf-8"))
    defaults = {field["fieldname"]: field.get("default") for field in settings["fields"]}
    (said,) = (cells[1] for cells in rows(PAGES[ROOT / "docs/install.md"]) if cells[0].startswith(row))
    assert re.findall(r"[\d.]+", said.replace(",", "")) == [defaults[field] for field in fields]


@pytest.mark.parametrize(
    ("page", "limit"),
    [
        ("install", f"{MAX_QUESTION:,} characters"),
        ("install", f"{MAX_TURNS} questions"),
        *((page, f"{results.MAX_ROWS:,} rows or {results.MAX_BYTES // 10**6} MB") for page in ("install", "sql")),
        ("sql", f"{parse.MAX_CHARACTERS:,} characters"),
        ("sql", f"{parse.MAX_BRACKETS} levels of brackets"),
        ("sql", f"{parse.MAX_DEPTH} operators"),
        ("sql", f"{bind.MAX_TABLES} tables"),
    ],
)
def test_limits_are_as_documented(page, limit):
    assert f" {limit}" in PAGES[ROOT / f"docs/{page}.md"]
