"""Resolve every name against what the source describes, so that the database has nothing left to guess.

    WITH c AS (SELECT * FROM customer) SELECT territory FROM c
    WITH `c#1` AS (SELECT customer.name AS name, ... FROM tabCustomer AS customer) SELECT c.territory AS territory ...

A CTE gets a name that no table has, because one named like a table would stand in for it inside a permission rule.
"""

import re
from dataclasses import dataclass

from sqlglot import exp

from erp_ai.errors import Fixable, Refused
from erp_ai.source import Source, Stored
from erp_ai.sql.facts import get_moved_rows_advice
from erp_ai.sql.functions import is_aggregate, name_of
from erp_ai.sql.names import Item, Scope, is_result_id, unique, use
from erp_ai.sql.statement import Relation, Statement, branches, clause, generate, own_nodes, projection, quoted

MAX_TABLES = 200  # counting a CTE's tables at each use, as the database does
MAX_COLUMNS = 20_000  # over all SELECTs, once * is expanded


@dataclass
class _Cte:
    name: str
    query: exp.Expr
    columns: list[str]
    tables: int = 0


_Ctes = dict[str, _Cte]


def bind(tree: exp.Query, source: Source, stored: Stored | None) -> Statement:
    binder = _Binder(source, stored)
    binder.query(tree, None, {})
    return Statement(tree, source.dialect, binder.relations)


class _Binder:
    def __init__(self, source: Source, stored: Stored | None) -> None:
        self.source, self.stored, self.dialect = source, stored, source.dialect
        self.relations: dict[str, Relation] = {}
        self.aliases: set[str] = set()
        self.ctes = self.tables = self.columns = 0

    def query(self, node: exp.Expr, outer: Scope | None, ctes: _Ctes, defining: _Cte | None = None) -> list[str]:
        """Returns the names of its columns. A recursive CTE learns its own from its first branch."""
        if with_ := clause(node, "with"):
            ctes = self.with_(with_, outer, ctes)
        if isinstance(node, exp.Select):
            names = self.select(node, outer, ctes)
        elif isinstance(node, exp.Values):
            self.expressions(node.expressions, Scope(outer), ctes)
            names = [f"column{number + 1}" for number in range(len(node.expressions[0].expressions))]
        elif isinstance(node, exp.SetOperation | exp.Subquery):
            names = self.query(node.this, outer, ctes, defining)
            if isinstance(node, exp.SetOperation) and len(self.query(node.expression, outer, ctes)) != len(names):
                raise Fixable(f"Each side of {node.key.upper()} must have the same number of columns.")
            if node.args.get("joins"):
                raise Fixable("A subquery that is joined needs an alias.")
            self.expressions([node.args.get(key) for key in ("order", "limit", "offset")], Scope(outer), ctes, names)
        else:
            raise Refused("A subquery must be a SELECT.")
        if defining and not defining.columns:
            defining.columns = names
        return names

    def with_(self, node: exp.Expr, outer: Scope | None, ctes: _Ctes) -> _Ctes:
        recursive = node.args.get("recursive") or self.dialect in ("sqlite", "tsql")
        for definition in node.expressions:
            self.ctes += 1
            alias, written = definition.args["alias"], definition.alias
            cte = _Cte(f"{written[:12]}#{self.ctes}", definition.this, self.listed_columns(alias))
            including = {**ctes, written.lower(): cte}
            before = self.tables
            visible = including if recursive and len(branches(cte.query)) > 1 else ctes
            if len(self.query(cte.query, outer, visible, cte)) != len(cte.columns):
                raise Fixable(f"The CTE {written} must name as many columns as it selects.")
            cte.tables = self.tables - before
            alias.set("this", quoted(cte.name))
            ctes = including
        return ctes

    def select(self, node: exp.Select, outer: Scope | None, ctes: _Ctes) -> list[str]:
        scope = Scope(outer)
        if from_ := clause(node, "from"):
            if self.dialect == "mysql" and from_.name.lower() == "dual" and not node.args.get("joins"):
                from_.pop()
            else:
                self.item(from_.this, node, scope, ctes)
        self.joins(node, node, scope, ctes, 0)
        names = self.projections(node, scope, ctes)
        for key, value in list(node.args.items()):
            if key.rstrip("_") not in ("with", "from", "joins", "expressions"):
                self.expressions(value if isinstance(value, list) else [value], scope, ctes, names, node)
        return names

    def item(self, node: exp.Expr, select: exp.Select, scope: Scope, ctes: _Ctes) -> None:
        """Add an item of FROM, and whatever is joined to it inside the same brackets."""
        first = len(scope.items)
        if isinstance(node, exp.Subquery) and not node.alias and _is_bracketed_join(node):
            self.item(node.this, select, scope, ctes)
        else:
            self.add(self.relation(node, select, scope, ctes), scope)
        self.joins(node, select, scope, ctes, first)

    def relation(self, node: exp.Expr, select: exp.Select, scope: Scope, ctes: _Ctes) -> Relation:
        self.count_tables(1)
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            return self.named(node, select, ctes)
        if isinstance(node, exp.Values):
            return Relation(node, select, self.query(node, scope.outer, ctes), query=node)
        if isinstance(node, exp.Table | exp.Lateral) and name_of(node.this) == "GENERATE_SERIES":
            if not node.args.get("db"):
                self.expressions([node.this], scope, ctes)
                return Relation(node, select, [node.alias or "generate_series"], query=node.this)
        elif isinstance(node, exp.Subquery | exp.Lateral):
            visible = scope if isinstance(node, exp.Lateral) else scope.outer
            return Relation(node, select, self.query(node.this, visible, ctes), query=node.this)
        raise Refused("FROM takes tables, stored results and subqueries only.")

    def named(self, node: exp.Table, select: exp.Select, ctes: _Ctes) -> Relation:
        written = ".".join(self.folded(part) for part in node.parts)
        if not node.alias:
            node.set("alias", exp.TableAlias(this=node.this.copy()))
        if not node.db and (cte := ctes.get(written.lower())):
            if not cte.columns:
                raise Fixable(f"The first branch of the recursive CTE {written} cannot read {written}. Rename the CTE.")
            self.count_tables(cte.tables)
            node.set("this", quoted(cte.name))
            return Relation(node, select, cte.columns, query=cte.query, name=written)
        if self.stored and is_result_id(written) and (result := self.stored(written.lower())):
            return Relation(node, select, result.columns, result=result, name=written.lower())
        try:
            table = self.source.describe(written)
        except Fixable as error:
            if advice := get_moved_rows_advice(self.source, written):
                raise Fixable(advice) from None
            if isinstance(error, Refused):
                raise
            if node.db:
                raise Refused(f"{error} Other schemas and system tables cannot be read.") from None
            if is_result_id(written):
                raise Fixable(f"There is no stored result {written} in this conversation.") from None
            raise
        if not table.sql_name:
            raise Fixable(f"{table.name} has no table that SQL can read. Use get_document instead.")
        *schema, name = table.sql_name.split(".", 1) if self.dialect in ("postgres", "tsql") else [table.sql_name]
        node.set("catalog", None)
        node.set("db", quoted(schema[0]) if schema else None)
        node.set("this", quoted(name))
        return Relation(node, select, [column.name for column in table.fields], table=table, name=table.name)

    def add(self, relation: Relation, scope: Scope) -> None:
        alias = relation.node.args.get("alias") or exp.TableAlias()
        if listed := self.listed_columns(alias):
            if not relation.query or len(listed) != len(relation.columns):
                raise Fixable("Name every column after the alias of a subquery, and none after that of a table.")
            relation.columns = listed
        elif relation.query and name_of(relation.query):
            alias.set("columns", [quoted(name) for name in relation.columns])
        spellings = {alias.name.lower()}
        if alias.name and any(item.relation.alias.lower() in spellings for item in scope.items):
            raise Fixable(f"Two tables are called {alias.name}. Give each its own alias.")
        if relation.table and alias.name.lower() in (names := {relation.name.lower(), relation.table.sql_name.lower()}):
            spellings |= names
        # Short enough that no database cuts two aliases down to the same one.
        relation.alias = unique(_fit(alias.name) or "subquery", self.aliases)
        alias.set("this", quoted(relation.alias))
        relation.node.set("alias", alias)
        self.relations[relation.alias] = relation
        scope.items.append(Item(relation, spellings))
        scope.star += [(name, relation) for name in relation.columns]

    def joins(self, holder: exp.Expr, select: exp.Select, scope: Scope, ctes: _Ctes, first: int) -> None:
        for join in holder.args.get("joins") or ():
            middle = len(scope.items)
            self.item(join.this, select, scope, ctes)
            left, right = scope.items[first:middle], scope.items[middle:]
            outer_apply = join.this.args.get("cross_apply") is False
            for item in left if join.side in ("RIGHT", "FULL") else ():
                item.relation.optional = True
            for item in right if join.side in ("LEFT", "FULL") or outer_apply else ():
                item.relation.optional = True
            self.expressions([join.args.get("on")], scope, ctes)
            if join.method or join.args.get("using"):
                _using_to_on(join, scope, left, right, self.dialect)

    def projections(self, select: exp.Select, scope: Scope, ctes: _Ctes) -> list[str]:
        named: list[tuple[str, exp.Expr]] = []
        for node in select.expressions:
            if isinstance(node, exp.Star):
                named += [(name, use(of, name) if isinstance(of, Relation) else of.copy()) for name, of in scope.star]
            elif isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
                relation = scope.item(node.table).relation
                named += [(name, use(relation, name)) for name in relation.columns]
            else:
                name = self.output_name(node)
                holder = exp.Paren(this=node.unalias())
                self.expressions([holder], scope, ctes)
                value = holder.this
                plain = value.unnest().name if isinstance(value.unnest(), exp.Column) else node.unnest().name
                named.append((name or plain, value))
            if self.columns + len(named) > MAX_COLUMNS:
                raise Fixable("The statement selects too many columns. Name the ones you need instead of *.")
        if not named:
            raise Fixable("SELECT needs at least one column, and * needs a FROM.")
        self.columns += len(named)
        taken: set[str] = set()
        names = [unique(name, taken) for name, _ in named]
        aliased = zip(names, named, strict=True)
        select.set("expressions", [exp.Alias(this=value, alias=quoted(name)) for name, (_, value) in aliased])
        return names

    def output_name(self, node: exp.Expr) -> str:
        """Empty for a plain column, which keeps the name that its table gives it."""
        if isinstance(node, exp.Alias):
            return self.folded(node.args["alias"])
        if isinstance(node.unnest(), exp.Column):
            return ""
        if self.dialect == "postgres":
            while isinstance(node, exp.Window | exp.Filter | exp.WithinGroup | exp.Cast | exp.Paren):
                node = node.this
            if name := node.name if isinstance(node, exp.Column) else name_of(node).lower():
                return name.replace("group_concat", "string_agg")
        return _fit(re.sub(r"[^ -\uffff]", "", generate(node, self.dialect)))

    def expressions(
        self,
        roots: list[exp.Expr | None],
        scope: Scope,
        ctes: _Ctes,
        outputs: list[str] | None = None,
        select: exp.Select | None = None,
    ) -> None:
        by_name = {name.lower(): name for name in outputs or ()}
        for root in roots:
            for node in list(own_nodes(root)) if isinstance(root, exp.Expr) else ():
                if isinstance(node, exp.Query):
                    self.query(node, scope, ctes)
                elif isinstance(node, exp.Column) and root:
                    self.column(node, root, scope, by_name, select)
                elif isinstance(node, exp.Star) and not (node.parent and name_of(node.parent).startswith("COUNT")):
                    raise Fixable("* can only stand alone in a SELECT list, or in COUNT(*).")
                elif isinstance(node, exp.Table | exp.Lateral):
                    raise Refused("A subquery must be a SELECT.")
                elif isinstance(node, exp.Values):
                    raise Refused("VALUES can only be used in FROM. Write IN (a, b) for a list.")

    def column(
        self, node: exp.Column, root: exp.Expr, scope: Scope, outputs: dict[str, str], select: exp.Select | None
    ) -> None:
        name = self.folded(node.this)
        output = outputs.get(name.lower()) if not node.table or not select else None
        if output and select and scope.has(name):
            sorts = isinstance(root, exp.Order | exp.Distinct) and isinstance(node.parent, exp.Ordered | exp.Tuple)
            if not (sorts and node.parent and node.parent.parent is root):
                inside = any(is_aggregate(above) for above in _ancestors(node, root))
                # Here MariaDB chooses between a projection and a column by rules of its own, so it is left to.
                if self.dialect == "mysql" and isinstance(root, exp.Having | exp.Order) and not inside:
                    for item in scope.items:
                        item.relation.used.update(filter(None, [item.find(name)]))
                else:
                    output = None
        if output and isinstance(root, exp.Where) and scope.outer and scope.outer.has(name):
            output = None
        if output and isinstance(root, exp.Where):
            if self.dialect != "sqlite" or not select or projection(select, output).find(exp.Query):
                raise Fixable(f"WHERE cannot use the alias {name}. Repeat its expression, or use HAVING or a subquery.")
            node.replace(exp.Paren(this=projection(select, output).copy()))
        elif output:
            node.replace(exp.Column(this=quoted(output)))
        else:
            node.replace(scope.resolve(name, node.table))

    def listed_columns(self, alias: exp.Expr) -> list[str]:
        names = [self.folded(name) for name in alias.args.get("columns") or ()]
        alias.set("columns", [quoted(name) for name in names] or None)
        return names

    def folded(self, identifier: exp.Expr) -> str:
        """PostgreSQL lowers a name that is not quoted."""
        lower = self.dialect == "postgres" and not identifier.args.get("quoted")
        return identifier.name.lower() if lower else identifier.name

    def count_tables(self, more: int) -> None:
        self.tables += more
        if self.tables > MAX_TABLES:
            raise Fixable(f"The statement reads more than {MAX_TABLES} tables and subqueries. Split the work.")


def _using_to_on(join: exp.Join, scope: Scope, left: list[Item], right: list[Item], dialect: str) -> None:
    before, after = Scope(items=left, merged=scope.merged), Scope(items=right)
    shared = dict.fromkeys(name for item in left for name in item.relation.columns if after.has(name))
    names = list(shared) if join.method else [name.name for name in join.args["using"]]
    conditions, merged = [], {}
    for name in names:
        ours, theirs = before.resolve(name), after.resolve(name)
        conditions.append(exp.EQ(this=ours.copy(), expression=theirs.copy()))
        either = exp.Anonymous(this="COALESCE", expressions=[ours.copy(), theirs.copy()])
        merged[name.lower()] = (theirs.name, {"RIGHT": theirs, "FULL": either}.get(join.side, ours))
    join.set("using", None)
    join.set("method", None)
    join.set("on", exp.and_(*conditions) if conditions else exp.true())
    scope.merged.update({key: value for key, (_, value) in merged.items()})
    # SQLite leaves a shared column where it first was; the standard puts it in front.
    front = [] if dialect == "sqlite" else list(merged.values())
    pending = merged.copy() if dialect == "sqlite" else {}
    rest = [pending.pop(name.lower(), None) if name.lower() in merged else (name, of) for name, of in scope.star]
    scope.star = [*front, *filter(None, rest)]


def _is_bracketed_join(node: exp.Subquery) -> bool:
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins")) or _is_bracketed_join(inner)
    return isinstance(inner, exp.Table)


def _ancestors(node: exp.Expr, root: exp.Expr) -> list[exp.Expr]:
    found = []
    while node is not root and node.parent:
        node = node.parent
        found.append(node)
    return found


def _fit(name: str) -> str:
    return name.encode()[:56].decode(errors="ignore").strip()
