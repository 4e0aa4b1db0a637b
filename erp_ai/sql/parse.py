"""Text to a tree: one statement, of a bounded size, with its function calls left as they were written.

    select to_days(due) from orders; -- a note
    SELECT TO_DAYS(due) FROM orders

sqlglot normally turns a call into a portable node and back, which can change its meaning: `TO_DAYS(d)` returns as a
`DATEDIFF`, and date formats are translated twice. So calls are kept as `exp.Anonymous`.
"""

import re

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from erp_ai.errors import Fixable, Refused

MAX_CHARACTERS = 50_000
MAX_BRACKETS = 30
MAX_DEPTH = 250  # of the tree: a chain of ORs or UNIONs is as deep as it is long
TOO_COMPLEX = "The statement is nested too deeply. Simplify it: use IN (...) for a list, and give every JOIN its ON."
ONLY_SELECT = "Only a single SELECT statement (or WITH ... SELECT) can be run. Nothing can be changed from here."

_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN)
_OPENS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE)
_CLOSES = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END)
# sqlglot has a grammar of its own for these, which a trailing space on the name avoids.
_PLAIN_CALLS = ("CEIL", "DATE_PART", "DATEPART", "FLOOR", "INITCAP")
# Their first argument looks like a column and is a word such as MONTH.
_UNIT_FIRST = ("DATEADD", "DATEDIFF", "DATEDIFF_BIG", "DATENAME", "DATEPART", "DATETRUNC")
_TAKES_UNIT = {"tsql": _UNIT_FIRST, "mysql": ("TIMESTAMPADD", "TIMESTAMPDIFF")}


def parse(sql: str, dialect: str) -> exp.Query:
    if len(sql) > MAX_CHARACTERS:
        raise Fixable(f"The statement is longer than {MAX_CHARACTERS:,} characters. Shorten it, or split the work.")
    if re.search("[\0\ud800-\udfff]", sql):
        raise Fixable("The statement contains a character that is not text. Remove it.")
    grammar = Dialect.get_or_raise(dialect)
    try:
        tokens = _prepared(grammar.tokenize(sql.lstrip("\ufeff")), dialect)
        # The parser backtracks, exponentially on some input, and counts the nodes that it throws away too.
        tree = grammar.parser(max_nodes=5_000 + 5 * len(tokens)).parse(tokens, sql)[0]
    except ParseError as error:
        raise Fixable(_syntax_error(error)) from None
    except SqlglotError:
        raise Fixable("Syntax error: a quote or a comment is not closed, or a value is malformed.") from None
    except (AttributeError, IndexError, TypeError, ValueError):  # how sqlglot fails on some malformed input
        raise Fixable("Syntax error. Check the statement's clauses and function arguments.") from None
    if not isinstance(tree, exp.Query):
        raise Refused(ONLY_SELECT)
    for node in list(tree.find_all(exp.Anonymous, exp.SetOperation, exp.RegexpLike)):
        if isinstance(node, exp.Anonymous):
            _tidy(node, dialect)
        elif isinstance(node, exp.SetOperation):
            # In T-SQL, older sqlglot gives a union's ORDER BY to its last SELECT.
            if isinstance(node.expression, exp.Select) and (order := node.expression.args.get("order")):
                node.set("order", order.pop())
        elif dialect == "mysql":  # sqlglot would write REGEXP as a function that MariaDB lacks
            found = exp.Anonymous(this="REGEXP_INSTR", expressions=[node.this, node.expression])
            node.replace(exp.Paren(this=exp.GT(this=found, expression=exp.Literal.number(0))))
    return tree


def _prepared(tokens: list[Token], dialect: str) -> list[Token]:
    if any(comment.startswith(("!", "M!")) for token in tokens for comment in token.comments):
        raise Refused("Executable comments are not allowed. Write the statement out.")
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if tokens and tokens[0].token_type == TokenType.SEMICOLON:  # the habit of writing ;WITH
        del tokens[0]
    if not tokens:
        raise Fixable("The statement is empty. Write a SELECT.")
    if tokens[0].token_type not in _STARTS:
        raise Refused(ONLY_SELECT)
    depth = 0
    for position, token in enumerate(tokens):
        kind = token.token_type
        token.comments = [exp.SQLGLOT_ANONYMOUS] if kind == TokenType.R_PAREN else []
        depth += (kind in _OPENS) - (kind in _CLOSES)
        if depth > MAX_BRACKETS:
            raise Fixable(TOO_COMPLEX)
        if kind == TokenType.SEMICOLON:
            raise Refused("Only one statement can be run at a time. Send each SELECT on its own.")
        if kind == TokenType.DPIPE and dialect == "mysql":
            raise Fixable("|| means OR in this database. Use CONCAT(a, b) to join text, or write OR.")
        if kind == TokenType.L_PAREN and position:
            before = tokens[position - 1]
            if before.token_type == TokenType.VAR and before.text.upper() in _PLAIN_CALLS:
                before.text += " "
    return tokens


def _tidy(call: exp.Anonymous, dialect: str) -> None:
    if isinstance(call.this, str):
        call.set("this", call.this.strip().upper())
    if call.name in _TAKES_UNIT.get(dialect, ()) and call.expressions:
        unit = call.expressions[0]
        if isinstance(unit, exp.Column | exp.Literal):
            unit.replace(exp.Var(this=unit.name.upper()))


def _syntax_error(error: ParseError) -> str:
    fault = error.errors[0] if error.errors else {}
    near = f"{fault.get('start_context', '')[-40:]}{fault.get('highlight', '')}"
    reason = re.split(r" but got| for <class", fault.get("description") or "")[0]
    if reason.startswith("Maximum"):  # of nodes, or of recursion
        return TOO_COMPLEX
    return f"Syntax error at the end of: {near} ({reason}). Quote any name that has a space in it."
