"""What a `table` or `chart` fence asks for."""

import json
import re
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

from markdown_it.token import Token
from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from erp_ai.errors import Fixable, validated

_REFERENCE = re.compile(r"""(?:^|\bresult["']?\s*:)\s*["']?(r\d{1,6})\b""")
_BARE_REFERENCE = re.compile(r'\s*\{[^{}]*"result"\s*:\s*"r\d+"[^{}]*\}\s*')

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Amount = Annotated[Decimal, Field(max_digits=40)]


class Dataset(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field("", validation_alias=AliasChoices("name", "label"))
    values: list[Amount | None] = Field(validation_alias=AliasChoices("values", "data"))


class Spec(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    result: str = ""
    title: str = ""
    columns: Names = []
    limit: int | None = Field(default=None, ge=1)
    type: str = "bar"
    x: str = ""
    y: Names = []
    series: str = ""
    # The final form of a chart, which a model may also write by hand.
    labels: list[str] = []
    datasets: list[Dataset] = []


class Block(NamedTuple):
    kind: str
    spec: Spec
    fault: str = ""  # then `spec` has only the result that the fence seems to mean


def read(token: Token) -> Block | None:
    """None for anything but a table or a chart."""
    if token.type != "fence":
        return None
    language, brace, rest = token.info.partition("{")
    kind, body = language.strip().lower(), (brace + rest + token.content).strip()
    if kind in ("", "json") and _BARE_REFERENCE.fullmatch(body):  # small models forget the fence's name
        kind = "chart" if re.search(r'"[xy]"\s*:', body) else "table"
    if kind not in ("table", "chart"):
        return None
    try:
        return Block(kind, validated(Spec, _fields(body)))
    except Fixable as error:
        reference = _REFERENCE.search(body)
        return Block(kind, Spec(result=reference[1] if reference else ""), str(error))


def _fields(body: str) -> dict[str, Any]:
    try:
        data = json.loads(body, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise Fixable('It must hold one JSON object, such as {"result": "r1"}.')
    nested = data.get("data")  # where chart libraries keep labels and datasets
    fields = {**nested, **data} if isinstance(nested, dict) else data
    return {name: value for name, value in fields.items() if value is not None}
