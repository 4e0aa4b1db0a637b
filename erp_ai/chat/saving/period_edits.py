"""Keeps the rest of a saved question true to its periods: the title, column names and labels, and open ranges."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import TokenType

from erp_ai.chat.saving.literals import identifier, literals, replaced
from erp_ai.chat.saving.phrases import find_phrases, is_same_period, read_period
from erp_ai.chat.saving.question import CLOCK, COMPARISONS, STARTS, SavedQuestion, edges, moves
from erp_ai.chat.store import MAX_TITLE
from erp_ai.errors import Fixable
from erp_ai.knowledge.notes import Call
from erp_ai.knowledge.periods import Period, resolve
from erp_ai.source import Profile
from erp_ai.sql.parse import parse

Renames = Mapping[Period, str]  # the new words for each period

_COMPARISON_NAMES = dict(zip(COMPARISONS, ("year earlier", "period before"), strict=True))
_MONTH_LENGTH_VARIATION = timedelta(3)
_AFTER_PERIOD = timedelta(45)  # by then "this month" means other dates, and "March" does not


def apply_period_edits(
    question: SavedQuestion, phrases: Mapping[str, str], profile: Profile, dialect: str
) -> SavedQuestion:
    """Return `question` with the new `phrases`, by period name, in its periods and in all text that names them."""
    renames: dict[Period, str] = {}
    calls, title = question.calls, question.title
    for name, phrase in phrases.items():
        if old := read_period(question.periods[name], profile):
            renames[old], new = phrase, resolve(phrase, profile)
            for call in calls:
                _check_editable(str(call.arguments.get("sql", "")), name, old, new, dialect)
            calls = [_close_range(call, name, old, new, profile, dialect) for call in calls]
    edited = _rename_columns(
        question.model_copy(update={"calls": calls}), lambda text: _replace_phrases(text, renames, profile), dialect
    )
    return edited.model_copy(
        update={
            "title": _replace_phrases(title, renames, profile)[:MAX_TITLE],
            "periods": {**question.periods, **phrases},
        }
    )


def rename_dated_columns(question: SavedQuestion, profile: Profile, dialect: str) -> SavedQuestion:
    """Rename a column such as `sales_2026` after the moving period that it holds: `sales_this_year`."""
    renames: dict[Period, str] = {}
    for name, phrase in question.periods.items():
        if moves(phrase, profile):
            period = resolve(phrase, profile)
            days = edges(period, profile.today)
            for prefix, words in _COMPARISON_NAMES.items():
                if f"{prefix}start" in question.get_used_edges(name):
                    renames[Period(days[f"{prefix}start"], days[f"{prefix}end"], "")] = words
                    renames[Period(days[f"{prefix}start"], days[f"{prefix}so_far"], "")] = words
            renames[period] = phrase

    def is_dated(period: Period) -> bool:
        return period == read_period(period.label, replace(profile, today=profile.today + _AFTER_PERIOD))

    renamed = _rename_columns(question, lambda text: _replace_phrases(text, renames, profile, is_dated), dialect)
    # A label such as 'March 2026' is no longer a fixed value once it is reworded.
    removed = {value for value in question.fixed if value in str(question.calls) and value not in str(renamed.calls)}
    return renamed.model_copy(update={"fixed": [value for value in question.fixed if value not in removed]})


def _replace_phrases(text: str, renames: Renames, profile: Profile, accept: Callable[[Period], bool] = bool) -> str:
    edits = []
    for period, span in find_phrases(text, profile, only=list(renames)) if renames else ():
        words = next(words for old, words in renames.items() if is_same_period(period, old, profile))
        start = len(re.sub(r"(?i)\bthe $", "", text[: span[0]]))  # "the previous month", but "this year"
        if accept(period):
            is_capitalized = start == 0 and text[0].isupper()
            edits.append(((start, span[1]), words[0].upper() + words[1:] if is_capitalized else words))
    return replaced(text, edits)


def _rename_columns(question: SavedQuestion, reword: Callable[[str], str], dialect: str) -> SavedQuestion:
    """Apply `reword` to each column alias and constant label, wherever the calls and the answer's blocks use it."""
    trees = [parse(call.arguments["sql"], dialect) for call in question.calls if call.tool == "query"]
    aliases = [node for tree in trees for node in tree.find_all(exp.Alias)]
    taken, names = {node.alias.casefold() for node in aliases}, dict[str, str]()
    # `SUM(year_to_date) AS year_to_date` is named after a table's column, which keeps its name.
    kept = {node.alias for node in aliases if node.alias in _get_source_columns(node)}
    reworded = {
        node.alias: new for node in aliases if node.alias not in kept and (new := reword(node.alias)) != node.alias
    }
    taken -= {alias.casefold() for alias in reworded}
    for alias, words in reworded.items():
        name = words if " " in alias else re.sub(r"\W+", "_", words)
        names[alias] = f"{name}_{len(taken)}" if name.casefold() in taken else name
        taken.add(names[alias].casefold())
    constants = (node for tree in trees for node in tree.find_all(exp.Literal) if node.is_string)
    labels = {node.name: reword(node.name) for node in constants if _is_label(node)}

    def rename_aliases(call: Call) -> Call:
        if call.tool != "query":
            return call
        sql, edits = call.arguments["sql"], []
        for token in Dialect.get_or_raise(dialect).tokenize(sql):
            span, is_string = (token.start, token.end + 1), token.token_type == TokenType.STRING
            if token.text in names and not (is_string and token.text in labels):
                edits.append((span, identifier(names[token.text], dialect)))
            elif is_string and labels.get(token.text, token.text) != token.text:
                edits.append((span, exp.Literal.string(labels[token.text]).sql(dialect)))
        return Call(tool=call.tool, arguments={**call.arguments, "sql": replaced(sql, edits)})

    quoted = {json.dumps(old): json.dumps(new) for old, new in names.items()}
    answer = re.sub(r'"(?:[^"\\]|\\.)*"', lambda match: quoted.get(match[0], match[0]), question.answer)
    return question.model_copy(update={"calls": list(map(rename_aliases, question.calls)), "answer": answer})


def _get_source_columns(alias: exp.Alias) -> set[str]:
    select = alias.parent_select
    parts = [*select.expressions, select.args.get("where")] if select else []
    return {column.name for part in parts if part for column in part.find_all(exp.Column)}


def _is_label(node: exp.Literal) -> bool:
    """Return whether the string `node` is output as it is, and is not a placeholder."""
    is_output = isinstance(node.parent, exp.Alias | exp.Select) or node.arg_key in ("true", "false", "default")
    return is_output and "{" not in node.name


def _check_editable(sql: str, name: str, old: Period, new: Period, dialect: str) -> None:
    """Raise `Fixable` if `sql` computes a bound of the period `name`, so that only the other would become `new`'s."""
    placeholder = f"{{{name}_"
    operands = {each.operand for each in literals(sql, dialect) if each.text.startswith(placeholder) and each.side}
    follows_clock = any(
        re.search(rf"(?i)\b{re.escape(operand)}[`)]*\s*(?:[<>]=?|BETWEEN)\s*(?:\w+\(\s*)*{CLOCK}", sql)
        for operand in operands
    )
    start = re.escape(placeholder)
    is_computed = re.search(rf"(?i)(?:LAST_DAY|DATE_ADD|DATE_SUB)\(\s*'{start}|'{start}\w+\}}'\s*[-+]\s*INTERVAL", sql)
    # A bound computed from the other still fits a period of the same length, as one month is to another.
    length_change = abs((new.end - new.start) - (old.end - old.start))
    if follows_clock or (is_computed and old.start != old.end and length_change > _MONTH_LENGTH_VARIATION):
        raise Fixable(
            f'The period "{old.label}" cannot become "{new.label}": a step computes one of its bounds in SQL. '
            "Ask the question for the new period, and save that answer."
        )


def _close_range(call: Call, name: str, old: Period, new: Period, profile: Profile, dialect: str) -> Call:
    """Give `call` the end of the period `name`, if `old` did not need one and `new` does.

    `d >= start` is enough for "this month" and `d = day` for "yesterday", but neither is for "last month".
    """
    needs_end = old.end >= profile.today > new.end
    start, end = f"{{{name}_start}}", f"{{{name}_end}}"
    if call.tool == "run_report" and needs_end:
        filters: dict[str, Any] = call.arguments.get("filters") or {}
        lower_bounds = [key for key, value in filters.items() if value == start]
        added = {re.sub("from", "to", re.sub("start", "end", key)): end for key in lower_bounds}
        return Call(tool=call.tool, arguments={**call.arguments, "filters": added | filters}) if added else call
    if call.tool != "query":
        return call
    sql, edits = call.arguments["sql"], []
    found = literals(sql, dialect)
    upper_bounds = {(each.operand, each.branch) for each in found if each.side == "<"}
    for each in found:
        is_lower = each.side == ">" and any(each.text.startswith(f"{{{name}_{edge}}}") for edge in STARTS)
        is_open = needs_end and is_lower and (each.operand, each.branch) not in upper_bounds
        is_day = each.side == "=" and each.text == end and old.start == old.end and new.start != new.end
        operator = re.search(r"\s*(?<![<>!])(?:>=?|=)\s*(?:DATE\s*)?$", sql[: each.span[0]], re.IGNORECASE)
        if operator and (is_open or is_day):
            edits.append(((operator.start(), each.span[1]), f" BETWEEN '{start}' AND '{end} 23:59:59.999999'"))
    return Call(tool=call.tool, arguments={**call.arguments, "sql": replaced(sql, edits)})
