"""Two records that a statement treats as one because they share a title, such as two customers with one name."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from sqlglot import exp

from erp_ai.sql import facts
from erp_ai.sql.functions import is_windowed, name_of
from erp_ai.sql.grain import Cell, cell
from erp_ai.sql.review.subject import ADDING, Subject
from erp_ai.sql.statement import Relation, branches, call, column

MAX_PROBES = 12  # for one statement
_NORMALIZERS = ("LOWER", "UPPER", "TRIM", "LTRIM", "RTRIM")
_LIST_AGGREGATES = ("GROUP_CONCAT", "STRING_AGG", "ARRAY_AGG")


class Title(NamedTuple):
    node: exp.Expr  # as the statement uses it
    origin: Cell
    identifier: Cell  # the column of the same table that identifies the titled record


class Usage(NamedTuple):
    title: Title
    select: exp.Select
    keys: list[exp.Expr]  # records that differ on these are not merged
    condition: exp.Expr | None = None  # the filter on the title, if this is one


def check(subject: Subject) -> Iterator[str]:
    for usage in islice([*_find_groupings(subject), *_find_filters(subject)], MAX_PROBES):
        if not (row := _find_shared_title(subject, usage)):
            continue
        title, identifier = usage.title.origin.column, usage.title.identifier.column
        table = subject.statement.relations[usage.title.origin.alias].name
        yield (
            f"{table}.{title} {row[0]!r} belongs to different records, such as {row[1]!r} and {row[2]!r}, and this"
            f" merges them. Select and group by (or count) {table}.{identifier}, so that each is separate. If the user"
            f" means one of them, ask which, and filter on {identifier}; for several together, use {identifier} IN"
            f" (...) without {title}."
        )


def _find_groupings(subject: Subject) -> Iterator[Usage]:
    """Yield each title in a GROUP BY, a PARTITION BY or a COUNT(DISTINCT) that does not also identify its record."""
    seen: set[tuple[int, tuple[exp.Expr, ...]]] = set()
    for fold in subject.folds:
        keys = fold.keys if is_windowed(fold.node) else subject.lineage.grain.keys(fold.select) or []
        if fold.name == "COUNT" and fold.distinct:
            keys = [*keys, *fold.node.expressions[0].expressions]
        if (signature := (id(fold.select), tuple(keys))) in seen:
            continue
        seen.add(signature)
        for title in (title for key in keys for title in _get_titles(subject, key)):
            if not (_is_identified(subject, title, keys) or _counts_records(subject, title, fold.select)):
                yield Usage(title, fold.select, keys)


def _find_filters(subject: Subject) -> Iterator[Usage]:
    """Yield each equality of a title with a literal, unless the result or another filter identifies the records."""
    tree, grain = subject.statement.tree, subject.lineage.grain
    root = branches(tree)[0]
    shown = grain.keys(root)
    for test in tree.find_all(exp.EQ, exp.In, exp.Like, exp.ILike):
        operand, select = _get_filtered_operand(test), test.parent_select
        if not operand or not select:
            continue
        for title in _get_titles(subject, operand):
            conditions = grain.conditions(subject.statement.relations[title.origin.alias])
            filtered = list(filter(None, map(_get_filtered_operand, conditions)))
            outputs = [item.this for item in root.expressions] if shown is None else shown
            if not (_has_identifier(subject, title, [*outputs, *filtered]) or _counts_records(subject, title, root)):
                yield Usage(title, select, [*((shown or []) if select is root else []), operand], test)


def _get_filtered_operand(test: exp.Expr) -> exp.Expr | None:
    """Return the operand that `test` requires to equal a string literal, or one of several."""
    if not isinstance(test, exp.EQ | exp.In | exp.Like | exp.ILike):
        return None
    operands = [side for side in test.iter_expressions() if side.find(exp.Column)]
    texts = [literal.name for literal in test.find_all(exp.Literal, exp.National)]
    is_pattern = isinstance(test, exp.Like | exp.ILike) and any("%" in text for text in texts)
    is_negated = isinstance(test.parent, exp.Not) or test.args.get("negate")
    return operands[0] if len(operands) == 1 and texts and not (is_pattern or is_negated) else None


def _get_titles(subject: Subject, node: exp.Expr) -> Iterator[Title]:
    inner = node
    while name_of(inner) in _NORMALIZERS:
        inner = next(inner.iter_expressions(), exp.null())
    for origin in sorted(subject.lineage.value(inner).origins):
        if name := _get_identifier_column(subject.statement.relations[origin.alias], origin.column):
            yield Title(node, origin, Cell(origin.alias, name))


def _get_identifier_column(relation: Relation, name: str) -> str:
    """Return the column that identifies the record whose title is the column `name`, or "" if it is not a title."""
    field, table, stem = relation.field(name), relation.table, name.removesuffix("_name")
    if not field or field.link or field.link_by or (table and table.primary_key == (name,)):
        return ""
    is_master = table and len(table.primary_key) == 1 and not (table.submittable or table.parents)
    if table and is_master and name == f"{table.name.lower().replace(' ', '_')}_name":
        return table.primary_key[0]
    for candidate in (stem, f"{stem}_code", f"{stem}_id", *facts.TITLE_LINKS.get(name, ())) if stem != name else ():
        if (link := relation.field(candidate)) and (link.link or link.link_by):
            return candidate
    return table.primary_key[0] if table and is_master and name == table.title_field else ""


def _get_origins(subject: Subject, nodes: Sequence[exp.Expr]) -> set[Cell]:
    return {origin for node in nodes for origin in subject.lineage.value(node).origins}


def _is_identified(subject: Subject, title: Title, keys: Sequence[exp.Expr]) -> bool:
    """Return whether `keys` determine the record of `title`."""
    columns = [column(*origin) for key in keys if cell(key) for origin in subject.lineage.value(key).origins]
    select = subject.statement.relations[title.origin.alias].select
    return subject.lineage.grain.fixed(select, columns).covers([title.identifier])


def _has_identifier(subject: Subject, title: Title, nodes: Sequence[exp.Expr]) -> bool:
    """Return whether one of `nodes` is the identifier of `title`, or another link to the same table."""
    relations, origins = subject.statement.relations, _get_origins(subject, nodes)
    relation = relations[title.identifier.alias]
    field = relation.field(title.identifier.column)
    links = {link.link for alias, name in origins if (link := relations[alias].field(name))}
    target = (field and field.link) or relation.name
    return target in links or bool(origins & subject.lineage.grain.equal(title.identifier))


def _counts_records(subject: Subject, title: Title, select: exp.Expr) -> bool:
    """Return whether `select` counts or lists the records that have each title, as a search for duplicates does."""
    folds = [fold for fold in subject.folds if fold.select is select]
    relation = subject.statement.relations[title.origin.alias]
    if not folds or any(fold.name in ADDING for fold in folds):
        return False
    if any(fold.distinct and title.origin in fold.value.inputs for fold in folds):
        return any(title.identifier in fold.value.inputs for fold in folds)
    is_master = relation.table and relation.table.primary_key == (title.identifier.column,)
    if is_master and subject.statement.sources(select) == [relation]:
        return True
    return any(
        title.identifier in fold.value.inputs for fold in folds if fold.distinct or fold.name in _LIST_AGGREGATES
    )


def _find_shared_title(subject: Subject, usage: Usage) -> list[object] | None:
    """Return a title and the identifiers of two records that `usage` merges, if there are any."""
    title, select, keys, condition = usage
    relation = subject.statement.relations[title.origin.alias]
    columns: list[exp.Expr] = [column(*title.identifier)]
    if relation.table and relation.table.tree and "company" in relation.columns:
        columns.append(column(relation.alias, "company"))  # each company has its own "Sales" account
    with subject.carried(columns, relation.select, select) as carried:
        node = title.node
        if not carried:  # the title passes through a UNION or a DISTINCT, so its own SELECT is probed
            node, select = column(*title.origin), relation.select
            keys = [node]
            condition = condition and condition.transform(lambda part: node.copy() if part == title.node else part)
        identifier, *companies = carried or columns
        show = [call("MIN", node), call("MIN", identifier), call("MAX", identifier)]
        query = subject.grouped(select, show, [*keys, *companies]).where(node.neq(""))
        query = query.where(condition.copy()) if condition else query
        return next(iter(subject.rows(query.having(show[1].neq(show[2])))), None)
