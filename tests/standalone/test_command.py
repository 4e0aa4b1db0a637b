import json
import os
import pty
import re
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from erp_ai.errors import Fixable
from erp_ai.standalone.config import load
from tests.scripted_model import ScriptedModel, call, fail

ORDERS = call("query", sql="SELECT customer, total FROM orders ORDER BY id")
CHART = 'Ada leads with 1,234.50.\n\n```chart\n{"result": "r1"}\n```'
DOCS = Path(__file__).parents[2] / "docs/command.md"
TOP = "Show me the top 5 customers this quarter as a chart"


def test_a_starter_question_is_answered_from_the_sample_with_no_model(erp_ai):
    done = erp_ai("ask", TOP, "--json")
    reply = json.loads(done.stdout)
    assert (done.returncode, list(reply)) == (0, ["answer", "unverified", "error", "steps", "usage"])
    assert "```chart" in reply["answer"] and "| ---" in reply["answer"]
    assert (reply["error"], reply["usage"]["calls"], reply["steps"][0]["rows"]) == (None, 0, 5)


def test_any_other_question_says_in_two_lines_how_to_connect_a_model(erp_ai, shop):
    done = erp_ai("ask", "Why?", "--db", shop)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 2)
    assert "OPENAI_BASE_URL, OPENAI_API_KEY and ERP_AI_MODEL" in done.stderr


def test_the_sample_says_that_it_is_one_and_what_it_answers_with_no_model(erp_ai):
    said = erp_ai("ask", "Why?").stderr
    assert said.startswith("This is the sample company.") and f"need no model:\n  {TOP}\n" in said


@pytest.mark.parametrize("command", ["ask", "describe", "eval"])
def test_a_model_that_cannot_be_reached_is_reported_with_its_address(erp_ai, shop, tmp_path, command):
    questions = tmp_path / "questions.csv"
    questions.write_text("question,values\nBiggest?,1234.50\n")
    arguments = {"ask": ["Orders?"], "describe": [], "eval": [questions]}[command]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        model = {"OPENAI_BASE_URL": f"{address}?key=secret", "ERP_AI_MODEL": "m"}
        done = erp_ai(command, *arguments, "--db", shop, env=model)
    assert done.returncode == 1 and f"The address is {address}, with no key." in done.stderr
    assert "secret" not in done.stderr and "question/s" not in done.stderr


def test_a_quirk_is_learned_once_and_forgotten_after_a_day(erp_ai, shop, tmp_path):
    def respond(request):
        return fail(400, "Unsupported parameter: 'temperature'") if "temperature" in request.body else "Hello."

    def refusals():
        model.requests.clear()
        assert erp_ai("ask", "Hi", "--db", shop, env=model.environment).stdout == "Hello.\n"
        return sum("temperature" in request.body for request in model.requests)

    with ScriptedModel(respond=respond) as model:
        assert [refusals(), refusals()] == [1, 0]
        os.utime(tmp_path / "erp-ai/quirks.json", (0, 0))
        assert refusals() == 1


def test_a_model_answers_from_any_database_and_its_made_up_figure_is_listed(erp_ai, shop):
    with ScriptedModel(ORDERS, respond=CHART + "\nNext year: 77,777.") as model:
        reply = json.loads(erp_ai("ask", "Orders?", "--db", shop, "--json", env=model.environment).stdout)
    assert "| Ada | 1,234.50 |" in reply["answer"]
    assert reply["unverified"] == ["77,777"]


def test_an_error_is_json_too_with_exit_status_1(erp_ai, shop, tmp_path):
    with ScriptedModel(respond=fail(401)) as model:
        refused = erp_ai("ask", "Orders?", "--db", shop, "--json", env=model.environment)
    missing = erp_ai("ask", "Orders?", "--db", tmp_path / "none.db", "--json")
    assert [(done.returncode, json.loads(done.stdout)["error"]["kind"]) for done in (refused, missing)] == [
        (1, "auth"),
        (1, "not_configured"),
    ]


def test_on_a_terminal_a_question_can_be_replied_to_and_data_cannot_steer_it(environment, shop):
    ours, theirs = pty.openpty()
    with ScriptedModel(call("ask_user", question="Which orders?", options=["All", "Big"]), ORDERS, CHART) as model:
        command = [sys.executable, "-m", "erp_ai.standalone", "ask", "Orders?", "--db", shop]
        os.write(ours, b"All of them\n")
        subprocess.run(
            command, stdin=theirs, stdout=theirs, env=environment | model.environment, check=True, timeout=60
        )
    screen = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert "All of them" in model.requests[1].text
    assert "Which orders?" in screen and "█" in screen and "Bo[2J" in screen
    assert "From: SELECT customer, total FROM orders" in screen
    assert not {"\x1b", "\x9b", "`"} & set(screen)


def test_sql_prints_a_table_or_exact_json(erp_ai, shop):
    assert erp_ai("sql", "SELECT * FROM orders", "--db", shop).stdout.splitlines() == [
        "id     customer     total",
        "-----  --------  --------",
        "10001  Ada       1,234.50",
        "10002  Bo[2J        20.25",
    ]
    printed = erp_ai("sql", "SELECT customer, total FROM orders WHERE id = 10002", "--db", shop, "--json").stdout
    assert json.loads(printed) == {
        "columns": ["customer", "total"],
        "rows": [["Bo\x1b[2J\x9b", "20.25"]],
        "truncated": False,
    }
    assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "arguments",
    [
        ["DELETE FROM orders"],
        ["SELECT * FROM salaries", "--tables", "orders"],
        ["SELECT * FROM salaries", "--tables", ""],
        ["SELECT 1", "--db", ""],
    ],
)
def test_sql_refuses_writes_unlisted_tables_and_empty_options(erp_ai, shop, arguments):
    done = erp_ai("sql", "--db", shop, *arguments)
    assert done.returncode and not done.stdout
    assert "Error: " in done.stderr and "Traceback" not in done.stderr


def test_a_config_file_gives_the_database_model_glossary_schema_and_verified_questions(erp_ai, shop, tmp_path):
    config = tmp_path / "erp-ai" / "config.toml"
    config.parent.mkdir()
    config.with_name("shop.md").write_text("# Shop\n\nTotals include tax.\n")
    with ScriptedModel("Hello.", key="k") as model:
        config.write_text(
            f'db = "{shop}"\nschema = "shop.md"\n'
            f'[model]\nname = "{model.name}"\nbase_url = "{model.url}"\napi_key_env = "SHOP_KEY"\n'
            '[glossary]\nwhale = "an order above a thousand"\n'
            '[[verified]]\nphrasings = ["biggest order"]\nsql = "SELECT MAX(total) AS biggest FROM orders"\n'
        )
        key = {"SHOP_KEY": "k"}
        assert "1,234.5" in erp_ai("ask", "Biggest order?", env=key).stdout
        assert not model.requests
        assert erp_ai("ask", "Any whale among the orders?", "--config", config, env=key).stdout == "Hello.\n"
    assert "an order above a thousand" in model.requests[0].text
    assert "Totals include tax." in model.requests[0].text


def test_describe_prints_a_draft_or_updates_a_file_and_keeps_edits(erp_ai, shop, tmp_path):
    draft = erp_ai("describe", "--db", shop).stdout
    assert "orders" in draft
    path = tmp_path / "shop.md"
    path.write_text(draft + "\n## House rules\n\nTotals include tax.\n")
    assert erp_ai("describe", "--db", shop, "--schema", path).returncode == 0
    assert "Totals include tax." in path.read_text() and "salaries" in path.read_text()


def test_a_key_goes_only_to_the_address_it_was_given_with(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://main.invalid/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("ERP_AI_MODEL", "big")
    path = tmp_path / "config.toml"
    path.write_text('[roles.critic]\nname = "small"\n[roles.describer]\nbase_url = "http://other.invalid/v1"')
    roles = load(path).settings().overrides
    assert [(each.model, each.api_key) for each in roles.values()] == [("small", "secret"), ("big", "")]
    path.write_text('[model]\nbase_url = "http://other.invalid/v1"')
    assert load(path).settings().endpoint.api_key == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tabels = []", "no key tabels.*db, tables, schema"),
        ("[[verified]]\nsql = ''\nfrases = []", "no key frases"),
        ("db = ", "line 1"),
        ("[roles.poet]", "poet"),
        ("max_rounds = 0", "max_rounds"),
    ],
)
def test_a_faulty_config_file_names_the_fault(tmp_path, text, cause):
    path = tmp_path / "config.toml"
    path.write_text(text + "\n")
    with pytest.raises(Fixable, match=cause):
        load(path)


def test_eval_prints_a_grid_and_counts(erp_ai, shop, tmp_path):
    path = tmp_path / "questions.csv"
    path.write_text("question,values,user\nBiggest?,1234.50,\nSmallest?,20.25,\nMine?,1,ada@example.com\n")

    def respond(request):
        asked = request.messages[-1]["role"] == "user"
        return call("query", sql="SELECT MAX(total) AS most FROM orders") if asked else "It is 1,234.50."

    with ScriptedModel(respond=respond) as model:
        done = erp_ai("eval", path, "--db", shop, "--jobs", 2, "--model", "a", "--model", "b", env=model.environment)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {"Id Question a b", "1 Biggest? right right", "2 Smallest? WRONG WRONG", "with no warning 1 1"} <= set(lines)
    assert "95% interval 9.5% to 90.5% 9.5% to 90.5%" in lines
    assert lines[lines.index("Id Gold that was not shown") + 2 :][:2] == ["2 20.25", ""]
    assert "Left out 1 of the questions" in done.stderr
    assert {request.body["model"] for request in model.requests} == {"a", "b"}


def test_eval_says_why_questions_ended_in_errors(erp_ai, shop, tmp_path):
    path = tmp_path / "questions.csv"
    path.write_text("question,values\nBiggest?,1234.50\nSmallest?,20.25\n")
    with ScriptedModel(respond=fail(404, "The model `tpyo` does not exist")) as model:
        printed = erp_ai("eval", path, "--db", shop, "--model", "tpyo", env=model.environment).stdout
    assert re.search(r"tpyo +2 +.*The model `tpyo` does not exist", printed)


def test_help_loads_nothing_heavy(erp_ai):
    done = erp_ai("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded and not loaded & {"openai", "sqlglot", "sqlalchemy", "flask", "pydantic"}


def test_the_config_file_in_the_docs_works(erp_ai, tmp_path):
    config, database = tmp_path / "config.toml", tmp_path / "dated.db"
    config.write_text(re.search(r"```toml\n(.*?)```", DOCS.read_text(), re.DOTALL)[1])
    config.with_name("shop.md").write_text("")
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(
            "CREATE TABLE customers (id); CREATE TABLE orders (ordered_on DATE);"
            "INSERT INTO orders VALUES (date('now', 'localtime')), ('2001-01-01')"
        )
    # Should the question ever miss, it must not go to the address in the docs.
    config.write_text(config.read_text().replace("https://api.openai.com", "http://model.invalid"))
    done = erp_ai("ask", "Orders this month", "--config", config, "--db", database, env={"OPENAI_API_KEY": "k"})
    assert "| 1 |" in done.stdout
