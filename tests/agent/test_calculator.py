import json

import pytest


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1+0.2", "0.3"),
        (" 1.10 * 3\n", "3.3"),
        ("12345678901234567890.12 + 0.01", "12345678901234567890.13"),
        ("2**100", "1267650600228229401496703205376"),
        ("1/3", "0.3333333333333333333333333333"),
        ("1/3*3", "1"),
        ("-7 // 2", "-4"),
        ("-7 % 3", "2"),
        ("-2**2 + +1", "-3"),
        ("(1 + 2) * 3", "9"),
        ("round(2.675, 2)", "2.68"),
        ("round(2.5)", "3"),
        ("round(1250, -2)", "1300"),
        ("round(pi, 4) + round(e, 2)", "5.8616"),
        ("sqrt(2.25)", "1.5"),
        ("log(e)", "1"),
        ("log(8, 2)", "3"),
        ("sin(pi/2) + sin(pi)", "1"),
        ("abs(-3) + pow(2, -1)", "3.5"),
        ("min(3, 1.5) + max([1, 7])", "8.5"),
        ("sum([0.1, 0.2]) + sum(1, 2)", "3.3"),
        ("1e3 + 1_000", "2000"),
        ("-0.0 * 5", "0"),
    ],
)
def test_arithmetic_is_exact(user, expression, value):
    assert user.tool("calculate_expression", expression=expression) == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**9**9", "too large"),
        ("pow(10, 10**10)", "too large"),
        ("1e999999999", "too large"),
        ("1/0", "zero"),
        ("5 % 0", "zero"),
        ("0**-1", "zero"),
        ("sqrt(-1)", "no value"),
        ("log(0)", "no value"),
        ("min()", "no value"),
        ("1,200 + 3", "thousands separators"),
        ("2^3", "not arithmetic"),
        ("__import__('os').getcwd()", "not arithmetic"),
        ("(1).real", "not arithmetic"),
        ("'a' * 3", "not arithmetic"),
        ("True + 1", "not arithmetic"),
        ("3 × 4", "does not parse"),
        ("", "does not parse"),
        ("(" * 1500 + "1" + ")" * 1500, "nested"),
        ("1+" * 5000 + "1", "at most 4000"),
    ],
)
def test_anything_else_is_refused_with_its_cause(user, expression, cause):
    error = json.loads(user.tool("calculate_expression", expression=expression))["error"]
    assert error["kind"] == "invalid" and cause in error["message"]
