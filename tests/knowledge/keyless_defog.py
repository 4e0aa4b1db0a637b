"""Defog's four databases with every key and unique constraint removed, and the relationships that they really have."""

import re
from pathlib import Path

from erp_ai.knowledge.written import Relationship

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "defog"
# Model-labelled, from the dumps' comments and the joins in Defog's gold SQL. The declared ones are read from the dumps.
UNDECLARED = {
    "broker": [
        "sbdailyprice.sbdptickerid sbticker.sbtickerid",
        "sbtransaction.sbtxtickerid sbticker.sbtickerid",
        "sbtransaction.sbtxcustid sbcustomer.sbcustid",
    ],
    "car_dealership": [],
    "derm_treatment": [],
    "ewallet": [
        "wallet_transactions_daily.coupon_id coupons.cid",
        "wallet_user_balance_daily.user_id users.uid",
        "wallet_merchant_balance_daily.merchant_id merchants.mid",
        "user_sessions.user_id users.uid",
        "user_setting_snapshot.user_id users.uid",
        # Each names a user or a merchant, by another column. No single join is right, so these count as missed.
        "wallet_transactions_daily.sender_id users_or_merchants.id",
        "wallet_transactions_daily.receiver_id users_or_merchants.id",
    ],
}
_REFERENCE = r"REFERENCES (\w+)\((\w+)\)"


def load(server, name):
    """Returns the database's URL and its true relationships."""
    dump = (FOLDER / f"{name}.sql").read_text("utf-8").replace("consumer_div.", "")
    truth = {Relationship(*re.split("[. ]", join)) for join in UNDECLARED[name]}
    for table, body in re.findall(r"CREATE TABLE (\w+) \((.*?)\n\);", dump, re.DOTALL):
        truth |= {Relationship(table, *join) for join in re.findall(rf"^\s*(\w+) .*{_REFERENCE}", body, re.MULTILINE)}
    server.execute(f"CREATE DATABASE keyless_{name}")
    server.execute(re.sub(rf",\s*PRIMARY KEY \(.*?\)|PRIMARY KEY| UNIQUE|{_REFERENCE}", "", dump), f"keyless_{name}")
    return f"{server.url}/keyless_{name}", truth
