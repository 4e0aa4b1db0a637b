"""The written layer of the schema: Markdown that the describer drafts and people correct.

## Introduction
## Concepts         - **Backlog**: orders with `STS` = 'O'
## Tables           ### ORDHDR, then its summary
## Relationships    - `ORDHDR.CUSNO` → `CUSMST.CUSNO` (many to one)

Anything else in the text is kept as it stands, and is shown to the model too.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

INTRODUCTION, CONCEPTS, TABLES, RELATIONSHIPS = SECTIONS = ("Introduction", "Concepts", "Tables", "Relationships")
PROMPT_CHARACTERS = 6_000

_HEADING = re.compile(r"(#{1,3}) +(.*)")
_BULLET = re.compile(r"[-*+] +")
_ARROW = re.compile(r"→|->")
# A link definition, which no Markdown viewer shows. It tells a line that was deleted from one that was never drafted.
_LEDGER = re.compile(r"^\[drafted\]: # \(([0-9a-f: ]*)\)\s*", re.MULTILINE)


class Relationship(NamedTuple):
    table: str
    column: str
    target: str
    key: str


@dataclass(frozen=True)
class Part:
    """A stretch of the text. One with a `subject` is an entry: the introduction, a concept, a table or a join."""

    section: str
    text: str
    subject: str | Relationship = ""

    @property
    def id(self) -> str:
        return _digest(f"{self.section} {self.subject}".lower())

    @property
    def mark(self) -> str:
        return _digest(" ".join(self.text.split()))

    @property
    def tables(self) -> set[str]:
        if isinstance(self.subject, Relationship):
            return {self.subject.table.lower(), self.subject.target.lower()}
        return {self.subject.lower()} if self.section == TABLES and self.subject else set()


@dataclass(frozen=True)
class Written:
    parts: Sequence[Part]

    @property
    def summaries(self) -> dict[str, str]:
        tables = (part for part in self.parts if part.section == TABLES and part.subject)
        return {str(part.subject): part.text.partition("\n")[2].strip() or part.text.strip() for part in tables}

    @property
    def relationships(self) -> list[Relationship]:
        return [part.subject for part in self.parts if isinstance(part.subject, Relationship)]


def introduction(text: str) -> Part:
    return Part(INTRODUCTION, f"{_prose(text)}\n\n", INTRODUCTION)


def concept(term: str, meaning: str) -> Part:
    term = _prose(term.replace("*", "").replace(":", ""))
    return Part(CONCEPTS, f"- **{term}**: {_prose(meaning)}\n", term)


def summary(table: str, text: str) -> Part:
    return Part(TABLES, f"### {table}\n\n{_prose(text)}\n\n", table)


def relationship(join: Relationship, note: str) -> Part:
    return Part(RELATIONSHIPS, f"- `{join.table}.{join.column}` → `{join.target}.{join.key}` ({note})\n", join)


def parse(text: str) -> Written:
    """Loses nothing: the parts, joined, are the text."""
    groups: list[tuple[str, str | Relationship, list[str]]] = []
    section, in_code, in_bullet, after_heading = "", False, False, True
    for line in _LEDGER.sub("", text.removeprefix("\ufeff")).splitlines(keepends=True):
        heading = None if in_code else _HEADING.match(line)
        title = heading[2].strip(" #`*:\r") if heading else ""
        subject: str | Relationship | None = None  # None continues the part before
        if heading and (len(heading[1]) < 3 or (section != TABLES and title.capitalize() in SECTIONS)):
            section = title.capitalize()
            groups.append((section, "", [line]))
            in_bullet, after_heading = False, True
            continue
        if heading and section == TABLES:
            subject, in_bullet = title, False
        elif not in_code and section in (CONCEPTS, RELATIONSHIPS) and _BULLET.match(line):
            subject, in_bullet = _subject(section, line[1:].strip()), True
        elif line.strip() and (after_heading or (in_bullet and not line[0].isspace())):
            subject, in_bullet = INTRODUCTION if section == INTRODUCTION else "", False
        if subject is not None or not groups:
            groups.append((section, subject or "", []))
        groups[-1][2].append(line)
        after_heading &= not line.strip()
        in_code ^= line.lstrip().startswith("```")
    return Written([Part(section, "".join(lines), subject) for section, subject, lines in groups])


def narrow(text: str, tables: Iterable[str], question: str = "", readable: Callable[[str], bool] = bool) -> str:
    """What bears on these tables, for a prompt. Past the size limit, what the question mentions least is left out."""
    wanted, asked = {name.lower() for name in tables}, _words(question)
    parts = [part for part in parse(text).parts if part.text.strip() and (not part.tables or part.tables & wanted)]
    parts = [part for part in parts if all(map(readable, part.tables - wanted))]
    content = [at for at, part in enumerate(parts) if part.subject or not _is_heading(part)]

    def importance(at: int) -> tuple[bool, bool, int]:
        part = parts[at]
        return bool(part.tables) and part.tables <= wanted, not part.tables, len(asked & _words(part.text))

    kept: dict[int, str] = {}
    room = PROMPT_CHARACTERS
    for at in sorted(content, key=importance, reverse=True):
        shown = _excerpt(parts[at].text.strip(), asked, PROMPT_CHARACTERS // 2)
        if len(shown) <= room:
            kept[at] = shown
            room -= len(shown)
    sections = {parts[at].section for at in kept}
    kept |= {at: part.text.strip() for at, part in enumerate(parts) if at not in content and part.section in sections}
    return "\n".join(kept[at] for at in sorted(kept))


def merge(existing: str, drafts: Sequence[Part], outdated: Callable[[Part], bool] = lambda _: False) -> str:
    """Bring in new drafts. What people wrote, changed or deleted stays so; `outdated` is asked only about the rest."""
    ledger = dict(pair.partition(":")[::2] for line in _LEDGER.findall(existing) for pair in line.split())
    fresh = {draft.id: draft for draft in drafts}
    parts: list[Part] = []
    for part in parse(existing).parts:
        draft = fresh.pop(part.id, None) if part.subject else None
        if not part.subject or ledger.get(part.id) != part.mark:
            parts.append(part)
        elif draft:
            ledger[part.id] = draft.mark
            parts.append(Part(part.section, draft.text.rstrip() + part.text[len(part.text.rstrip()) :], part.subject))
        elif outdated(part):
            del ledger[part.id]
        else:
            parts.append(part)

    for section in SECTIONS:
        if new := [draft for draft in fresh.values() if draft.section == section and draft.id not in ledger]:
            ledger |= {draft.id: draft.mark for draft in new}
            _append(parts, section, "".join(draft.text for draft in new))
    marks = " ".join(f"{id}:{mark}" for id, mark in sorted(ledger.items()))
    return "".join(part.text for part in parts).rstrip() + (f"\n\n[drafted]: # ({marks})\n" if marks else "\n")


def _append(parts: list[Part], section: str, text: str) -> None:
    own = [at for at, part in enumerate(parts) if part.section == section]
    later = [at for at, part in enumerate(parts) if part.section in SECTIONS[SECTIONS.index(section) + 1 :]]
    at = own[-1] + 1 if own else min(later, default=len(parts))
    if at:
        before = parts[at - 1]
        in_list = own and before.subject and section in (CONCEPTS, RELATIONSHIPS)
        parts[at - 1] = Part(before.section, before.text.rstrip() + ("\n" if in_list else "\n\n"), before.subject)
    parts.insert(at, Part(section, ("" if own else f"## {section}\n\n") + text.rstrip() + "\n\n"))


def _subject(section: str, line: str) -> str | Relationship:
    if section == CONCEPTS:
        return line.partition(":")[0].strip("* ")
    sides = _ARROW.split(line, maxsplit=1)
    if len(sides) < 2:
        return ""
    quoted = re.match(r"\s*`(.+?)`(?!\.)", sides[1])
    target = quoted[1] if quoted else re.split(r"[(,;:]|\. ", sides[1])[0].rstrip(". ")
    (table, _, column), (target, _, key) = (
        side.replace("`", "").strip().rpartition(".") for side in (sides[0], target)
    )
    return Relationship(table, column, target, key) if table and target else ""


def _excerpt(text: str, asked: set[str], limit: int) -> str:
    """A long stretch of free text, cut down to the lines that share most with the question."""
    if len(text) <= limit:
        return text
    lines = [line[:limit] for line in text.splitlines()]
    kept = []
    for at in sorted(range(len(lines)), key=lambda at: (at > 0, -len(asked & _words(lines[at])))):
        if len(lines[at]) <= limit:
            kept.append(at)
            limit -= len(lines[at]) + 1
    return "\n".join(lines[at] for at in sorted(kept))


def _is_heading(part: Part) -> bool:
    return bool(_HEADING.fullmatch(part.text.strip()))


def _words(text: str) -> set[str]:
    return {word.rstrip("s") for word in re.findall(r"\w{3,}", text.lower())}


def _prose(text: str) -> str:
    """One line that starts no heading, list or code block, whatever a model wrote."""
    return " ".join(text.replace("```", "").split()).lstrip("#-*+[ ")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
