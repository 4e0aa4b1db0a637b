"""Read a database with Frappe's `tab...` tables as doctypes: names, children, links, trees and money.

A site's own database says all this in `tabDocField`. A copy without that table, such as the demo, is read by the names
of its columns, which ERPNext keeps regular.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from erp_ai.database.catalogue import Catalogue
from erp_ai.database.connection import Connection
from erp_ai.knowledge.erpnext import read
from erp_ai.results import Field, Kind
from erp_ai.source import Table
from erp_ai.sql.statement import quoted

_NAMING = read("naming")
_KINDS: dict[str, Kind] = {"Currency": "money", "Percent": "percent"}
_Declared = tuple[str, str]  # a DocField's fieldtype and options


def has_doctypes(names: Sequence[str]) -> bool:
    return 2 * sum(bool(re.match("tab[A-Z]", name)) for name in names) > len(names)


class Doctypes:
    def __init__(self, connection: Connection, catalogue: Catalogue) -> None:
        self._connection, self._catalogue = connection, catalogue
        hidden = re.compile(_NAMING["hidden_tables"])
        self.sql_names = {name.removeprefix("tab"): name for name in catalogue.places if not hidden.fullmatch(name)}
        self._by_column = {name.lower().replace(" ", "_"): name for name in self.sql_names}

    def _rows(self, doctype: str, template: str) -> list[Sequence[Any]]:
        table = exp.Table(this=quoted(f"tab{doctype}")).sql(self._connection.dialect)
        return list(self._connection.rows(template.format(table)))

    @cached_property
    def _docfields(self) -> dict[str, dict[str, _Declared]]:
        found: dict[str, dict[str, _Declared]] = {}
        for doctype, owner in (("DocField", "parent"), ("Custom Field", "dt")):
            if doctype in self.sql_names and "DocField" in self.sql_names:
                rows = self._rows(doctype, f"SELECT {owner}, fieldname, fieldtype, options FROM {{}}")
                for parent, name, fieldtype, options in rows:
                    found.setdefault(parent, {})[name] = (fieldtype, options or "")
        return found

    @cached_property
    def holders(self) -> dict[str, list[tuple[str, str]]]:
        """For each child table, the doctypes that hold it and in which field."""
        found: dict[str, list[tuple[str, str]]] = {}
        for parent, fields in self._docfields.items():
            for name, (fieldtype, child) in fields.items():
                if fieldtype.startswith("Table") and child in self.sql_names:
                    found.setdefault(child, []).append((parent, name))
        for child, sql_name in () if self._docfields else self.sql_names.items():
            table = self._catalogue.table(sql_name)
            if (key := table.get("parent")) and table.get("parenttype") and table.get("parentfield"):
                rows = self._rows(child, "SELECT DISTINCT parenttype, parentfield FROM {} WHERE parenttype <> ''")
                declared = [(key.link.removeprefix("tab"), "items")] if key.link else []
                found[child] = [(row[0], row[1] or "items") for row in rows] or declared
        return found

    def table(self, name: str) -> Table:
        table = self._catalogue.table(self.sql_names[name])
        columns = {field.name for field in table.fields}
        parents = tuple(dict.fromkeys(parent for parent, _ in self.holders.get(name, ()) if parent in self.sql_names))
        titles = [f"{name.lower().replace(' ', '_')}_name", *_NAMING["titles"]]
        fields = [self._field(name, field, columns, name in self.holders) for field in table.fields]
        if len(parents) == 1:
            fields = [replace(f, link=parents[0], link_by="") if f.name == "parent" else f for f in fields]
        return replace(
            table,
            name=name,
            fields=tuple(fields),
            primary_key=table.primary_key or tuple({"name"} & columns),
            children={field: child for child, held in self.holders.items() for by, field in held if by == name},
            parents=parents,
            title_field=next((title for title in titles if title in columns), ""),
            submittable=any(map(self._is_submittable, parents or [name])),
            tree={"lft", "rgt"} <= columns,
        )

    def _is_submittable(self, name: str) -> bool:
        columns = {field.name for field in self._catalogue.table(self.sql_names[name]).fields}
        if self._docfields or "docstatus" not in columns:
            return "amended_from" in columns and "docstatus" in columns
        return "amended_from" in columns or bool(self._rows(name, "SELECT MAX(docstatus) FROM {}")[0][0])

    def _field(self, doctype: str, field: Field, columns: set[str], child: bool) -> Field:
        field = replace(field, kind="number", currency_by="") if field.kind == "money" else field
        fieldtype, options = self._docfields.get(doctype, {}).get(field.name) or self._guess(field, columns)
        field = replace(field, link=field.link.removeprefix("tab"), kind=_KINDS.get(fieldtype, field.kind))
        if fieldtype == "Link" and not field.link and options in self.sql_names:
            return replace(field, link=options)
        if fieldtype == "Dynamic Link" and not field.link and options in columns:
            return replace(field, link_by=options)
        if fieldtype == "Select":
            return replace(field, options=tuple(filter(None, options.split("\n"))))
        if fieldtype == "Currency" and (options in columns or (child and options.isidentifier())):
            return replace(field, currency_by=options)
        return field

    def _guess(self, field: Field, columns: set[str]) -> _Declared:
        name = field.name
        if name in _NAMING["dynamic_links"]:
            return "Dynamic Link", next((by for by in _NAMING["dynamic_links"][name] if by in columns), "")
        if field.kind == "text":
            return "Link", self._by_column.get(name, "Item" if name == "item_code" else "")
        if field.kind == "number" and re.search(_NAMING["percent"], name):
            return "Percent", ""
        if field.kind != "number" or not re.search(_NAMING["money"], name) or re.search(_NAMING["not_money"], name):
            return "", ""
        if re.search(_NAMING["company_currency"], name):
            return "Currency", ""
        own = next((by for by in _NAMING["currency_by"].get(name, ()) if by in columns), "")
        return "Currency", own or ("currency" if "currency" in columns or f"base_{name}" in columns else "")
