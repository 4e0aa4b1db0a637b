"""`bench erp-ai`: see docs/administration.md.

Bench imports this module for every command, and in a worker it does so before forking for each job.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import frappe
from frappe.commands import get_site, pass_context

from erp_ai.evaluation.options import evaluation_options

if {"worker", "worker-pool"} & set(sys.argv):
    from erp_ai.site.preload import preload

    preload()


@click.group("erp-ai")
def erp_ai() -> None:
    """Check and measure ERP AI on a site."""


@erp_ai.command("doctor")
@click.option("--wait", type=click.FloatRange(1), default=20, help="Seconds to wait for a worker.")
@pass_context
def doctor(context: Any, wait: float) -> None:
    """Check the model, workers, realtime, scheduler and export permissions. Exits with 1 if any check fails."""
    healthy = True
    with _connected(context):
        from erp_ai.render.markup import clean
        from erp_ai.site.doctor import examine

        for finding in examine(wait):
            color = {"ok": "green", "warn": "yellow", "FAIL": "red"}[finding.status]
            click.echo(
                f"{click.style(f'{finding.status:<4}', fg=color)} {finding.subject:<9}  {clean(finding.message)}"
            )
            healthy &= finding.status != "FAIL"
    sys.exit(0 if healthy else 1)


@erp_ai.command("eval")
@evaluation_options
@click.option("--user", default="Administrator", help="Who reads the gold, and asks the questions that name nobody.")
@pass_context
def evaluate(
    context: Any, file: Path, user: str, models: list[str], only: list[str], jobs: int, check: bool, as_json: bool
) -> None:
    """Measure a model on this site with a CSV or Excel file of questions. A relative path starts at the bench."""
    with _connected(context):
        from erp_ai.evaluation import questions, report
        from erp_ai.evaluation.run import Attempt
        from erp_ai.render.markup import clean
        from erp_ai.site import evaluation

        def progress(attempt: Attempt) -> None:
            click.echo(clean(f"{attempt.model} {attempt.case.id}: {attempt.outcome}"), err=True)

        # Bench has moved into sites/ by now, and does not say where it was started.
        cases = questions.read(Path(frappe.utils.get_bench_path(), file))
        attempts = evaluation.evaluate(questions.select(cases, only), user, models, jobs, check, progress)
        click.echo(json.dumps(report.as_data(attempts), indent=2) if as_json else clean(report.as_text(attempts)))
    sys.exit(report.exit_status(attempts))


@contextmanager
def _connected(context: Any) -> Iterator[None]:
    from erp_ai.errors import Fixable, TurnError
    from erp_ai.render.markup import clean

    site = get_site(context)
    frappe.init(site)
    try:
        frappe.connect()
        if "erp_ai" not in frappe.get_installed_apps():
            raise Fixable(f"ERP AI is not installed on this site. Run `bench --site {site} install-app erp_ai`.")
        yield
    except (Fixable, TurnError) as error:
        raise click.ClickException(clean(str(error))) from None
    finally:
        frappe.destroy()


commands = [erp_ai]
