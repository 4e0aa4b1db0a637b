"""An answer that the model worded before it saw the result, filled in from that result.

    query(sql="SELECT customer, SUM(…) AS sales …", answer="{first.customer} leads, of {total.sales} in all.")

Anything that the model could not have foreseen, such as no rows, goes back to it instead.
"""

import json
import re
from contextlib import suppress
from typing import Any

from erp_ai.agent.empty_result import is_empty
from erp_ai.agent.template import figure
from erp_ai.agent.toolbox import Outcome
from erp_ai.agent.vocabulary import CURRENCIES
from erp_ai.render.currencies import get_currency_decimals
from erp_ai.render.formats import Column, number
from erp_ai.render.markup import words
from erp_ai.render.units import ColumnUnits
from erp_ai.results import Result
from erp_ai.source import Profile

_PLACEHOLDER = re.compile(r"\{([^{}\n]*)\}")
_WORD = re.compile(r"\w+|[^\s*]")


def concluded(outcome: Outcome, profile: Profile) -> str | None:
    result, wording = outcome.output.result, outcome.wording
    if not (result and wording) or result.truncated or is_empty(result) or "```" in wording.answer:
        return None
    template = _with_amount(wording.answer, result, outcome.step.tool == "metric")
    used = _PLACEHOLDER.findall(template)
    # A sentence that was worded in advance would count or single out a draft or a cancelled document.
    if used and any(field.annotation == "status" for field in result.fields):
        return None
    # It would also present a partial month as the highest or the lowest.
    is_partial = any(
        field.annotation == "period" and value for field, value in zip(result.fields, result.rows[0], strict=True)
    )
    if is_partial and any(name.startswith("first.") for name in used):
        return None
    # The total of a top N would pass for the whole, and that of invoices net of an advance for the invoices'.
    sums_up = any(name == "rows" or name.startswith("total.") for name in used)
    if sums_up and (outcome.output.limited or _is_netted(result)):
        return None
    if any(name.startswith("first.") for name in used) and not _leads(result, template, profile):
        return None
    try:
        text = _PLACEHOLDER.sub(lambda match: _value(match, result, profile), template)
    except LookupError:
        return None
    selected = {field.name for field in result.fields if field.annotation != "currency"}
    if len(result.rows) == 1 and not wording.chart and selected <= {name.split(".")[-1] for name in used}:
        return text
    block = {"result": outcome.step.result} | ({"type": wording.chart} if wording.chart else {})
    return f"{text}\n\n```{'chart' if wording.chart else 'table'}\n{json.dumps(block)}\n```"


def _with_amount(template: str, result: Result, is_metric: bool) -> str:
    """`amount` is a metric's first column of money, whatever it is called. Among a query's it would be a guess."""
    money = [field.name for field in result.fields if field.kind == "money"]
    if not money or "amount" in result.columns or (len(money) > 1 and not is_metric):
        return template
    return re.sub(r"(?<=[{.])amount(?=\})", lambda _: money[0], template)


def _is_netted(result: Result) -> bool:
    """Whether its first column of money has rows of both signs."""
    position = next((at for at, field in enumerate(result.fields) if field.kind == "money"), None)
    amounts = [] if position is None else [number(row[position]) or 0 for row in result.rows]
    return min(amounts, default=0) < 0 < max(amounts, default=0)


def _value(match: re.Match[str], result: Result, profile: Profile) -> str:
    placeholder = match[1]
    if placeholder == "rows" and "rows" not in result.columns:
        return str(len(result.rows))
    which, _, name = placeholder.rpartition(".")
    if which not in ("", "first", "total") or (not which and len(result.rows) > 1):
        raise LookupError(placeholder)
    text = figure(result, name, profile, total=which == "total")
    column, before, after = (
        Column(result, name, profile, ()),
        match.string[: match.start()],
        match.string[match.end() :],
    )
    if column.field.kind == "money":
        rows = result.rows if which == "total" else result.rows[:1]
        neighbors = [*_WORD.findall(before)[-1:], *_WORD.findall(after)[:1]]
        text = _label_amount(text, _get_currency(column, rows), neighbors, profile)
    return words(text.removesuffix("%") if re.match(" ?%", after) else text).markdown


def _get_currency(column: Column, rows: list[list[Any]]) -> str:
    """Return the one currency of the amounts in `rows`. Raise `LookupError` if it is not known, or there are more."""
    with_amounts = [row for row in rows if row[column.position]] or rows
    codes = {column.field.currency or column.currency(row) for row in with_amounts}
    if len(codes) != 1 or "" in codes:
        raise LookupError(column.field.name)
    return codes.pop()


def _label_amount(text: str, code: str, neighbors: list[str], profile: Profile) -> str:
    """Return the amount in `text` with `code`, unless the model wrote the currency in one of the `neighbors`.

    The figure check sees whether the currency that the model wrote is the right one.
    """
    digits = re.sub(r"^[^\d-]+", "", text)
    if code in neighbors:
        return digits
    written = next((CURRENCIES[word.lower()] for word in neighbors if word.lower() in CURRENCIES), None)
    if not written:
        if any(get_currency_decimals(word) is not None for word in neighbors):  # unknown to the figure check
            raise LookupError(code)
        return f"{code} {digits}"
    # A reader takes "$" for their own company's dollars.
    is_ambiguous = len(written) > 1 and code in written and code not in [c.currency for c in profile.companies[:1]]
    return f"{digits} {code}" if is_ambiguous else digits


def _leads(result: Result, template: str, profile: Profile) -> bool:
    """Whether the first row deserves to be singled out: the rows are ranked, in one unit, and it stands alone."""
    if len(result.rows) == 1:
        return True
    values = dict(zip(result.columns, zip(*result.rows, strict=True), strict=True))
    for field in result.fields:
        if field.kind == "money" or (field.numeric and f"{{first.{field.name}}}" in template):
            units = set(map(ColumnUnits(result, Column(result, field.name, profile, ())).get_unit, result.rows))
            if len(units) > 1 or not units.pop().known:
                return False
    ranks = [field for field in result.fields if field.kind != "text"]
    quoted = [field for field in ranks if f"{{first.{field.name}}}" in template]
    if not all(values[field.name][0] for field in quoted):
        return False
    return any(_is_ranking([value for value in values[field.name] if value is not None]) for field in quoted or ranks)


def _is_ranking(values: list[Any]) -> bool:
    with suppress(TypeError):  # SQLite lets a column mix text and numbers
        return values[:1] != values[1:2] and values in (sorted(values), sorted(values, reverse=True))
    return False
