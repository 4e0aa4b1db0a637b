"""Try again and edit. The new turn is appended, and the turns that it replaces are deleted only once it succeeds."""

from collections.abc import Sequence

from erp_ai.agent.events import Failure
from erp_ai.chat.store import UNKNOWN, Turn
from erp_ai.errors import Refused


def find_replaced_ids(turns: Sequence[Turn], replace: str | None) -> list[str]:
    """Return the ids of the turn `replace` and of all later `turns`.

    If `replace` is the last turn and is itself a failed replacement, the turns that it was to replace are included.
    """
    if not replace:
        return []
    ids = [turn.id for turn in turns]
    if replace not in ids:
        raise Refused(UNKNOWN)
    inherited = turns[-1].replaces if replace == ids[-1] and isinstance(turns[-1].ending, Failure) else []
    return [turn_id for turn_id in inherited if turn_id in ids] + ids[ids.index(replace) :]


def find_obsolete_ids(turns: Sequence[Turn], finished: Turn) -> list[str]:
    """Return the ids of the `turns` to delete now that the turn `finished` is done.

    A failure makes only the previous failure of the same question obsolete, so that retries do not accumulate.
    """
    replaced = [turn for turn in turns if turn.id in finished.replaces]
    if not isinstance(finished.ending, Failure):
        return [turn.id for turn in replaced]
    message = finished.request.message
    return [turn.id for turn in replaced[-1:] if isinstance(turn.ending, Failure) and turn.request.message == message]
