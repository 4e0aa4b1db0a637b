"""The currencies whose minor unit in ISO 4217 is not two decimal places."""

_CODES = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
}
_DECIMALS = {code: decimals for decimals, codes in _CODES.items() for code in codes.split()}


def get_currency_decimals(code: str) -> int | None:
    """Return the decimal places of the currency `code`, or None if it has the usual two or is not known."""
    return _DECIMALS.get(code)
