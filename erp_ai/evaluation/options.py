"""What `erp-ai eval` and `bench erp-ai eval` both take."""

from collections.abc import Callable
from pathlib import Path

import click

OPTIONS = (
    click.argument("file", type=click.Path(dir_okay=False, path_type=Path)),
    click.option("--model", "models", multiple=True, help="A model at the configured address. Repeat it to compare."),
    click.option("--only", metavar="A,B", multiple=True, help="Ask only the questions with these ids or tags."),
    click.option("--jobs", type=click.IntRange(1, 64), default=1, help="How many conversations run at once."),
    click.option("--check", is_flag=True, help="Use the analyst and its critic on every question."),
    click.option("--json", "as_json", is_flag=True, help="Print the counts and every attempt as JSON."),
)


def evaluation_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(OPTIONS):
        command = option(command)
    return command
