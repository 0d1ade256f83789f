"""Commands for searches and sessions."""

from pathlib import Path
from typing import Any

import click

from morelike.cli import options
from morelike.cli.output import hit_lines, printable, round_lines, show, table
from morelike.client.client import Client
from morelike.core import limits
from morelike.core.filters import Where
from morelike.core.resources import Round

_example = options.together(
    click.argument("picture", required=False, type=click.Path(dir_okay=False, path_type=Path)),
    click.option("--id", "image_id", help="Start from this stored image in place of a file."),
)
_selection = options.together(
    click.option(
        "--limit",
        type=click.IntRange(0),
        default=limits.DEFAULT_PAGE_SIZE,
        show_default=True,
        help="How many results.",
    ),
    options.where,
    click.option("--group-by", metavar="FIELD", help="One result for each value of this field."),
)
_exclude_labelled = click.option(
    "--exclude-labelled", is_flag=True, help="Leave out what has a label."
)
_suggestions = click.option(
    "--suggestions",
    type=click.IntRange(0, limits.SUGGESTIONS),
    default=limits.DEFAULT_SUGGESTIONS,
    show_default=True,
    help="How many images to suggest for labelling.",
)


def _check_example(picture: Path | None, image_id: str | None) -> None:
    if (picture is None) == (image_id is None):
        raise click.UsageError("give one example: a picture file, or a stored image with --id")


@click.command(cls=options.Command)
@_example
@_selection
@options.collection
def search(
    client: Client,
    collection: str,
    picture: Path | None,
    image_id: str | None,
    as_json: bool,
    **selection: Any,
) -> None:
    """Find images like one example, with no session."""
    _check_example(picture, image_id)
    hits = client.collection(collection).search(picture, image_id=image_id, **selection)
    show(as_json, hits, hit_lines(hits))


@click.command(cls=options.Command)
@_example
@options.setting("--user", default="", help="Whose session it is.")
@click.option("--ttl", type=options.POSITIVE, help="Seconds to live after the last feedback.")
@_selection
@_exclude_labelled
@_suggestions
@options.collection
def query(
    client: Client,
    collection: str,
    picture: Path | None,
    image_id: str | None,
    user: str,
    ttl: float | None,
    suggestions: int,
    as_json: bool,
    **selection: Any,
) -> None:
    """Start a session from an example."""
    _check_example(picture, image_id)
    session = client.collection(collection).query(picture, image_id=image_id, user=user, ttl=ttl)
    asked = session.suggestions(suggestions, where=selection["where"])
    round = Round(session.info(), session.results(**selection), asked)
    hint = f"\nNext: morelike feedback {session.name} --relevant ID --irrelevant ID"
    show(as_json, round, [*round_lines(round), hint])


@click.command(cls=options.Command)
@click.argument("session")
@click.option("--relevant", "-r", multiple=True, metavar="ID", help="More like this. Repeatable.")
@click.option("--irrelevant", "-i", multiple=True, metavar="ID", help="Less like this. Repeatable.")
@click.option("--clear", multiple=True, metavar="ID", help="Take a label back. Repeatable.")
@_selection
@_exclude_labelled
@_suggestions
@options.connection
def feedback(client: Client, session: str, as_json: bool, **arguments: Any) -> None:
    """Label images, and show the new results."""
    round = client.session(session).feedback(**arguments)
    round = Round(round.session, round.results, round.suggestions)
    show(as_json, round, round_lines(round))


@click.command(cls=options.Command)
@click.argument("session")
@_selection
@_exclude_labelled
@options.connection
def results(client: Client, session: str, as_json: bool, **selection: Any) -> None:
    """Show a session's results, to any depth."""
    hits = client.session(session).results(**selection)
    show(as_json, hits, hit_lines(hits))


@click.command(cls=options.Command)
@click.argument("session")
@click.option("--count", type=int, default=limits.DEFAULT_SUGGESTIONS, show_default=True)
@options.where
@options.connection
def suggest(client: Client, session: str, count: int, where: Where | None, as_json: bool) -> None:
    """Show the images whose labels would teach most."""
    hits = client.session(session).suggestions(count, where=where)
    show(as_json, hits, hit_lines(hits))


@click.command(cls=options.Command)
@options.setting("--user", default="", help="Only this user's sessions.")
@options.collection
def sessions(client: Client, collection: str, user: str, as_json: bool) -> None:
    """List sessions."""
    infos = list(client.collection(collection).sessions(user))
    rows = (
        (s.name, s.user, len(s.relevant) + len(s.irrelevant), f"{s.expires:%Y-%m-%d %H:%M} UTC")
        for s in infos
    )
    show(as_json, infos, table(("SESSION", "USER", "LABELS", "EXPIRES"), rows))


@click.command(cls=options.Command)
@click.argument("session")
@options.connection
def labels(client: Client, session: str, as_json: bool) -> None:
    """Show a session with its labels."""
    info = client.session(session).info()
    rows = [("relevant", id) for id in info.relevant]
    rows += [("irrelevant", id) for id in info.irrelevant]
    show(as_json, info, table(("LABEL", "ID"), rows))


@click.command(cls=options.Command)
@click.argument("session")
@options.connection
def forget(client: Client, session: str, as_json: bool) -> None:
    """Delete a session."""
    client.session(session).delete()
    show(as_json, {"deleted": session}, [f"Deleted session {printable(session)}"])


COMMANDS = (search, query, feedback, results, suggest, sessions, labels, forget)
