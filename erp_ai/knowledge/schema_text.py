"""A table in as few characters as a model needs to query it."""

from erp_ai.knowledge.erpnext import PACK
from erp_ai.knowledge.words import fold, words
from erp_ai.results import Field
from erp_ai.source import Table

OUTLINE = 1_000  # characters
MAX_OPTIONS = 25
MAX_DESCRIPTION = 120


def describe(table: Table, everything: bool = False, about: str = "", budget: int = 4800) -> str:
    """Past `budget` characters, the fields that matter least lose their types, then their place."""
    wanted = set(words(about)) - set(words(table.name))
    head = _head(table)
    fields = sorted(table.fields, key=lambda field: _rank(table, field, wanted))
    lines = [_field(field) for field in fields]
    if everything or len(head) + len("; ".join(lines)) <= budget:
        return f"{head}\n{'; '.join(lines)}"

    room = budget - len(head) - 100
    needed = sum(_rank(table, field, wanted) < 3 for field in fields)
    full = _fitting(lines[:needed], room)
    names = _fitting([field.name for field in fields[len(full) :]], room - len("; ".join(full)))
    left = len(fields) - len(full) - len(names)
    parts = [head, "; ".join(full)]
    if names:
        parts.append(f"Also: {', '.join(names)}")
    parts.append(f"({f'{left} more fields' if left else 'More'}: describe_doctype with about or everything)")
    return "\n".join(parts)


def outline(table: Table, about: str) -> str:
    """For a prompt. Models know ERPNext's own doctypes, so names will do for those."""
    key = [name for name in PACK.key_fields.get(table.name, ()) if table.get(name)]
    if not key:
        return describe(table, about=about, budget=OUTLINE)
    wanted = set(words(about)) - set(words(table.name)) - set(words(" ".join(key)))
    others = [field for field in table.fields if field.name not in key and _rank(table, field, wanted) == 1]
    others.sort(key=lambda field: not _is_custom(field))
    names = ["parent" if table.parents else "name", *key, *_fitting(list(map(_field, others)), OUTLINE // 4)]
    children = [child for child in table.children.values() if child in PACK.key_fields]
    return f"`{table.sql_name}`({', '.join(names)}, …)" + (f" has rows in {', '.join(children)}" if children else "")


def custom_fields(table: Table, about: str) -> str:
    """All that a model which knows this doctype cannot know of it. Those that `about` points at come in full."""
    wanted = set(words(about)) - set(words(table.name))
    fields = sorted(filter(_is_custom, table.fields), key=lambda field: _rank(table, field, wanted))
    said = [_field(field) if _rank(table, field, wanted) == 1 else field.name for field in fields]
    shown = _fitting(said, OUTLINE // 2)
    more = "; …" * (len(shown) < len(fields))
    return f"`{table.sql_name}` also has: {'; '.join(shown)}{more}" if shown else ""


def _is_custom(field: Field) -> bool:
    return field.custom or field.name.startswith("custom_")


def _head(table: Table) -> str:
    facts = [f"`{table.sql_name}`" if table.sql_name else f"{table.name}: no SQL table, use get_document"]
    if table.submittable:
        facts.append("submittable")
    if table.tree:
        facts.append("tree (lft, rgt)")
    if table.parents:
        facts.append(f"rows of {', '.join(table.parents[:8])} (join on parent)")
    if table.primary_key not in ((), ("name",)):
        facts.append(f"key {', '.join(table.primary_key)}")
    if table.children:
        facts.append(f"child tables: {', '.join(f'{field}={child}' for field, child in table.children.items())}")
    if table.description:
        facts.append(table.description[:MAX_DESCRIPTION])
    return "; ".join(facts)


def _rank(table: Table, field: Field, wanted: set[str]) -> int:
    if field.name in table.primary_key or field.name in PACK.key_fields.get(table.name, ()):
        return 0
    if wanted.intersection(words(f"{field.name} {field.label}")):
        return 1
    if field.prominent or field.options or field.link:
        return 2
    return 3 if field.kind != "text" else 4


def _field(field: Field) -> str:
    text = field.name
    if field.label and fold(field.label) != fold(field.name):
        text += f' "{field.label}"'
    if field.link:
        text += f" -> {field.link}" + ("" if field.link_key == "name" else f".{field.link_key}")
    elif field.link_by:
        text += f" -> ({field.link_by})"
    elif field.options:
        more = "|…" if len(field.options) > MAX_OPTIONS else ""
        text += f" [{'|'.join(field.options[:MAX_OPTIONS])}{more}]"
    else:
        text += f" {field.type or field.kind}"
    return f"{text} ({field.description[:MAX_DESCRIPTION]})" if field.description else text


def _fitting(items: list[str], room: int) -> list[str]:
    for count, item in enumerate(items):
        room -= len(item) + 2
        if room < 0:
            return items[:count]
    return items
