"""Columns that hold credentials are absent from a database's schema, samples and results."""

import pytest

from erp_ai.database import open_database
from erp_ai.errors import Fixable
from erp_ai.knowledge.samples import generated

SECRET_COLUMNS = [
    *(
        "token",
        "session_token",
        "passphrase",
        "credentials",
        "webhook_key",
        "signing_key",
        "password_hash",
        "user_pass",
    ),
    *("sessionToken", "SigningKey", "WEBHOOKKEY", "APIKEY", "X-API-Key", "Pass Phrase", "clientSecret", "token2"),
    *("refresh_token_encrypted", "TOKEN_HASH", "oauth_tokens", "aws_access_key_id", "private_key_pem", "UserPwd"),
    *("credentials_json", "connectionString", "otp", "card_cvv", "recovery_codes", "session_key", "password_reset_url"),
    *("OpenAI_APIkey", "PASSword"),
]
ORDINARY_COLUMNS = [
    *("token_count", "input_tokens", "tokensUsed", "cost_per_token", "token_type", "token_id", "token_number"),
    *("secretary", "SecretaryName", "customer_key", "CustomerKey", "foreign_key", "api_key_id", "credentialId"),
    *("password_changed_at", "passport", "gate_pass", "bypass_code", "pin_code", "author", "keyword", "hotpot"),
]
PRIVATE_COLUMNS = ["iban", "ssn", "cardNumber", "Card No", "row_hash", "salt"]


@pytest.fixture
def accounts_database(sqlite_file):
    values = (
        dict.fromkeys(SECRET_COLUMNS, "SECRET-VALUE")
        | dict.fromkeys(ORDINARY_COLUMNS, "ordinary")
        | dict.fromkeys(PRIVATE_COLUMNS, "PRIVATE-VALUE")
    )
    columns = ", ".join(f'"{name}" TEXT' for name in values)
    script = f"CREATE TABLE accounts ({columns}); INSERT INTO accounts VALUES {tuple(values.values())}"
    return open_database(sqlite_file(script))


def test_only_secret_columns_are_left_out(accounts_database):
    assert accounts_database.query("SELECT * FROM accounts").columns == ORDINARY_COLUMNS + PRIVATE_COLUMNS
    for name in SECRET_COLUMNS:
        with pytest.raises(Fixable, match="no column"):
            accounts_database.query(f"""SELECT 1 FROM accounts a WHERE a."{name}" LIKE 'S%'""")


def test_private_columns_are_never_sampled(accounts_database):
    text = generated(accounts_database, accounts_database.describe("accounts"), budget=20_000)
    assert "customer_key 'ordinary'" in text and "iban" in text
    assert "-VALUE" not in text


def test_a_foreign_key_to_a_secret_is_left_out(sqlite_file):
    database = open_database(
        sqlite_file("""
        CREATE TABLE sessions (token TEXT PRIMARY KEY, login TEXT);
        CREATE TABLE visits (page TEXT, session TEXT REFERENCES sessions (token), owner TEXT REFERENCES sessions);
        INSERT INTO sessions VALUES ('SECRET-VALUE', 'kim');
        INSERT INTO visits VALUES ('/home', 'SECRET-VALUE', 'SECRET-VALUE')""")
    )
    assert database.query("SELECT * FROM sessions, visits").rows == [["kim", "/home"]]
    assert database.describe("sessions").primary_key == ()


def test_credential_doctypes_are_left_out_of_a_frappe_database(sqlite_file):
    doctypes = ("Customer", "Document Share Key", "Web Form Request", "Webhook Header")
    script = ";".join(f'CREATE TABLE "tab{doctype}" (name TEXT, "key" TEXT)' for doctype in doctypes)
    assert [entry.name for entry in open_database(sqlite_file(script)).tables()] == ["Customer"]
