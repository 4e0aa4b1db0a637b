"""The `erp-ai` command: see docs/command.md."""

import functools
import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from erp_ai import __version__
from erp_ai.evaluation.options import evaluation_options
from erp_ai.standalone.workspace import Workspace, listed

Command = Callable[..., None]
FILE = click.Path(dir_okay=False, path_type=Path)


def _not_blank(_: click.Context, __: click.Parameter, value: Any) -> Any:
    """An unset shell variable must not quietly mean the sample company, or every table."""
    if value not in (None, ()) and not listed(value if isinstance(value, tuple) else (value,)):
        raise click.BadParameter("it is empty")
    return value


DATABASE = [
    click.option("--db", metavar="URL", callback=_not_blank, help="SQLAlchemy URL or SQLite file. Default: a sample."),
    click.option("--tables", metavar="A,B", multiple=True, callback=_not_blank, help="Allow only these tables."),
    click.option("--schema", type=FILE, help="The written schema, which `describe` drafts."),
]
config_option = click.option("--config", type=FILE, envvar="ERP_AI_CONFIG", help="A TOML file of settings.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
port_option = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def command() -> None:
    """Ask a SQL database a question and get a sourced answer.

    To connect a model, set OPENAI_BASE_URL, OPENAI_API_KEY and ERP_AI_MODEL.
    """
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the sample is removed


def subcommand(name: str, database: bool = True) -> Callable[[Command], click.Command]:
    """Gives the function a `Workspace`, and turns what the user can fix into a message and exit status 1."""

    def register(function: Command) -> click.Command:
        @functools.wraps(function)
        def run(config: Path | None, **options: Any) -> None:
            from erp_ai.errors import Fixable, TurnError
            from erp_ai.render.markup import clean

            shared = {key: options.pop(key) for key in ("db", "tables", "schema") if database}
            workspace = Workspace(config, **shared)
            try:
                function(workspace, **options)
            except (Fixable, TurnError) as error:
                advice = workspace.advice(error.kind) if isinstance(error, TurnError) else ""
                raise click.ClickException(clean(f"{error}\n{advice}".rstrip())) from None

        for option in [config_option, *reversed(DATABASE if database else [])]:
            option(run)
        return command.command(name)(run)

    return register


def say(text: str, err: bool = False) -> None:
    from erp_ai.render.markup import clean

    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    click.echo(clean(text).encode(encoding, "replace").decode(encoding), stream)


def say_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))  # ASCII only, so no control character gets out


@subcommand("demo", database=False)
@port_option
def demo(workspace: Workspace, port: int) -> None:
    """Chat with a sample company in the browser."""
    from erp_ai.standalone.config import Config
    from erp_ai.standalone.server import serve

    workspace.config = Config(model=workspace.config.model, roles=workspace.config.roles)
    serve(workspace.chat(), port, say)


@subcommand("serve")
@port_option
def serve_database(workspace: Workspace, port: int) -> None:
    """Chat with a database in the browser."""
    from erp_ai.standalone.server import serve

    serve(workspace.chat(), port, say)


@subcommand("ask")
@click.argument("question", nargs=-1, required=True)
@json_option
@click.option("--check", is_flag=True, help="Have the analyst's critic review the answer.")
def ask(workspace: Workspace, question: tuple[str, ...], as_json: bool, check: bool) -> None:
    """Answer one question."""
    from erp_ai.standalone import asking

    if as_json:
        reply = asking.as_json(workspace, " ".join(question), check)
        say_json(reply)
        sys.exit(1 if reply["error"] else 0)
    asking.converse(workspace.chat(), " ".join(question), check, say)


@subcommand("sql")
@click.argument("statement")
@json_option
def sql(workspace: Workspace, statement: str, as_json: bool) -> None:
    """Run one read-only statement."""
    from erp_ai.render.terminal import result_text

    if as_json:
        say_json(workspace.chat().query(statement))
        return
    result = workspace.source.query(statement, annotate=True)
    say(result_text(result, workspace.source.profile()))
    if result.truncated:
        say(f"These are the first {len(result.rows):,} rows. There are more.", err=True)


@subcommand("describe")
def describe(workspace: Workspace) -> None:
    """Draft the written schema. With --schema, update that file and keep your edits."""
    from erp_ai.knowledge import describer
    from erp_ai.llm.models import Models
    from erp_ai.standalone.config import save

    config = workspace.config
    settings, path = workspace.settings(), config.written
    models = Models(settings.endpoint, settings.overrides, settings.learned) if settings.endpoint else None
    if not models:
        say("No model is connected, so the draft has keys and relationships but no descriptions.", err=True)
    existing = config.notes().schema if path and path.exists() else ""
    text = describer.describe(workspace.source, models, existing, functools.partial(say, err=True))
    if not path:
        say(text)
        return
    try:
        save(path, text)
    except OSError as error:
        say(text)  # it took minutes to make
        raise click.ClickException(f"{path}: {error.strerror}. The text is printed above instead.") from None
    say(f"Wrote {path}", err=True)


@subcommand("eval")
@evaluation_options
def evaluate(
    workspace: Workspace,
    file: Path,
    models: tuple[str, ...],
    only: tuple[str, ...],
    jobs: int,
    check: bool,
    as_json: bool,
) -> None:
    """Measure a model on a CSV or Excel file of questions."""
    from contextlib import nullcontext

    from tqdm import tqdm

    from erp_ai.evaluation import questions, report
    from erp_ai.evaluation.run import Evaluation

    cases = questions.select(questions.read(file), only)
    runnable = [case for case in cases if not case.user]
    if skipped := len(cases) - len(runnable):
        say(f"Left out {skipped} of the questions: they name a user, and only a site has users.", err=True)
    config, source = workspace.config, workspace.source
    contenders = [workspace.settings(model) for model in dict.fromkeys(models or [""])]
    evaluation = Evaluation(runnable, lambda _: nullcontext(source), config.notes(), check)
    with tqdm(total=len(runnable) * len(contenders), unit="question", leave=False, disable=None) as bar:
        attempts = evaluation.run(contenders, jobs, lambda _: bar.update())
    if as_json:
        say_json(report.as_data(attempts))
    else:
        say(report.as_text(attempts))
    if status := report.exit_status(attempts):
        say(workspace.advice("provider"), err=True)
    sys.exit(status)
