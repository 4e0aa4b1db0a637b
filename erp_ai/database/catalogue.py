"""A database's tables as it declares them. Columns are read when a table is first asked for."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import inspect, types
from sqlalchemy.engine.interfaces import ReflectedColumn, ReflectedForeignKeyConstraint
from sqlalchemy.exc import NoSuchTableError, SAWarning

from erp_ai.database.connection import Connection
from erp_ai.errors import Fixable
from erp_ai.results import Field, Kind
from erp_ai.secret_names import CREDENTIALS, is_secret_name
from erp_ai.source import Table

_SYSTEM_SCHEMAS = re.compile(r"pg_.*|information_schema|sys|guest|db_(owner|\w+admin|backupoperator|\w*data\w+)", re.I)
_CREDENTIAL_TABLES = {f"tab{doctype}".lower() for doctype in CREDENTIALS}
_CURRENCIES = ("currency", "currency_code")
_TITLES = ("title", "name", "full_name", "display_name", "description")
_KINDS: tuple[tuple[Any, Kind], ...] = (
    (types.Integer | types.Boolean, "integer"),
    (types.Numeric | types.Float, "number"),
    (types.DateTime, "datetime"),
    (types.Date, "date"),
)


class Catalogue:
    """A table outside the default schema is named `schema.table`."""

    def __init__(self, connection: Connection, allowed: Sequence[str]) -> None:
        self._connection = connection
        self._has_schemas = connection.dialect in ("postgres", "tsql")
        self.places: dict[str, tuple[str | None, str]] = {}
        self._tables: dict[str, Table] = {}
        with connection.open() as opened:
            inspector = inspect(opened)
            self.default_schema = inspector.default_schema_name or ""
            others = inspector.get_schema_names() if self._has_schemas else []
            for schema in (None, *others):
                if schema is None or (schema != self.default_schema and not _SYSTEM_SCHEMAS.fullmatch(schema)):
                    names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
                    if connection.dialect == "postgres":
                        names += inspector.get_materialized_view_names(schema)
                    names = [name for name in names if name.lower() not in _CREDENTIAL_TABLES]
                    self.places.update({self._name(schema, name): (schema, name) for name in sorted(names)})
        kept = {name for wish in allowed for name in self._matching(wish)} or self._by_default()
        self.places = {name: place for name, place in self.places.items() if name in kept}

    def _name(self, schema: str | None, table: str) -> str:
        if schema not in (None, self.default_schema) or (self._has_schemas and "." in table):
            return f"{schema or self.default_schema}.{table}"
        return table

    def _by_default(self) -> set[str]:
        """Other schemas are read only on request, unless the default one is empty."""
        return {name for name, (schema, _) in self.places.items() if schema is None} or set(self.places)

    def _matching(self, wish: str) -> list[str]:
        text = wish.strip().lower()
        found = []
        for name, (schema, table) in self.places.items():
            within = (schema or self.default_schema).lower()
            if text in (name.lower(), f"{within}.{table.lower()}", f"{within}.*") or f"tab{text}" == name.lower():
                found.append(name)
        if not found:
            raise Fixable(f"The list of allowed tables names {wish!r}, which this database does not have.")
        return found

    def table(self, name: str) -> Table:
        if name not in self._tables:
            self._tables[name] = self._reflect(name)
        return self._tables[name]

    def _reflect(self, name: str) -> Table:
        schema, table = self.places[name]
        with self._connection.open() as opened, warnings.catch_warnings():
            warnings.simplefilter("ignore", SAWarning)  # about column types that SQLAlchemy has no class for
            inspector = inspect(opened)
            try:
                columns = inspector.get_columns(table, schema)
            except NoSuchTableError:
                raise Fixable(f"The table {name} no longer exists.") from None
            key = tuple(inspector.get_pk_constraint(table, schema)["constrained_columns"])
            keys = inspector.get_foreign_keys(table, schema)
            comment = inspector.get_table_comment(table, schema)["text"] if opened.dialect.supports_comments else ""
            fields = {column["name"]: _field(column, opened.dialect) for column in columns}
        known = {known.lower(): known for known in self.places}  # SQLite keeps a reference in the case it was typed
        for foreign in keys:
            target = known.get(self._name(foreign["referred_schema"], foreign["referred_table"]).lower())
            ours, theirs = foreign["constrained_columns"], foreign["referred_columns"]
            if target and len(ours) == len(theirs) == 1 and ours[0] in fields:
                fields[ours[0]] = replace(fields[ours[0]], link=target, link_key=theirs[0], prominent=True)
        secret_columns = _find_secret_columns(fields.values(), keys)
        key = () if secret_columns.intersection(key) else key
        shown = [
            replace(field, prominent=True) if field.name in key else field
            for field in fields.values()
            if field.name not in secret_columns
        ]
        texts = {field.name.lower(): field.name for field in shown if field.kind == "text"}
        if currency := next((texts[name] for name in _CURRENCIES if name in texts), ""):
            shown = [replace(f, kind="money", currency_by=currency) if _is_amount(f) else f for f in shown]
        titles = (f"{table.lower().removesuffix('s')}_name", *_TITLES)
        title = next((texts[title] for title in titles if title in texts and texts[title] not in key), "")
        return Table(name, name, tuple(shown), key, title_field=title, description=comment or "")


def _find_secret_columns(fields: Iterable[Field], foreign_keys: Sequence[ReflectedForeignKeyConstraint]) -> set[str]:
    """Return the names of the text `fields` that hold secrets. A foreign key to a secret column is a copy of it."""
    copies = {
        column
        for foreign_key in foreign_keys
        for column, referred in zip(foreign_key["constrained_columns"], foreign_key["referred_columns"], strict=False)
        if is_secret_name(referred)
    }
    return {
        field.name for field in fields if field.kind == "text" and (is_secret_name(field.name) or field.name in copies)
    }


def _is_amount(field: Field) -> bool:
    """In a table with a currency column. A longer name, such as `amount_usd`, may be in another currency."""
    return field.kind == "number" and field.name.lower() in ("amount", "total", "price", "balance", "total_amount")


def _field(column: ReflectedColumn, dialect: Any) -> Field:
    declared = column["type"]
    written = "" if isinstance(declared, types.NullType) else declared.compile(dialect).lower()
    options = tuple(getattr(declared, "enums", ()))
    kind: Kind = next((kind for classes, kind in _KINDS if isinstance(declared, classes)), "text")
    return Field(
        column["name"],
        "number" if "money" in written else kind,
        type="enum" if options else re.split(" character set| collate", written)[0],
        options=options,
        description=column.get("comment") or "",
    )
