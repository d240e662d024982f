"""Mapping an observer's labels, such as "standing eating", to the states of the bout model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from cudlog.errors import ConfigError
from cudlog.formats.csv_reader import normalise_column_name
from cudlog.formats.text import format_name_list
from cudlog_herd.bouts.behaviour import EATING, IDLE, RUMINATION, STATES

IGNORED = "ignore"
"""The state of a label whose time is not scored."""
MAX_LISTED_LABELS = 20

_RUMINATION = re.compile(r"rumin|\bcud(s|ding)?\b")
_EATING = re.compile(r"\b(eat(s|ing)?|graz(e|es|ing)|foraging|browsing)\b")
# "Feeding" is an activity, but "feeding alley" and "at the feed bunk" are locations.
_FEEDING = re.compile(r"\bfeed(s|ing)?\b")
_LOCATION = re.compile(
    r"\b((at|to|in|near|for|from)( the)? feed|feed\w* (alley|area|b[au]\w+|fence|rail|trough))"
)
_NEGATION = re.compile(r"\b(no|not|non|neither|without|or|stop\w*|end\w*|pseudo|sham)\b|^no[nt]")
# These activities exclude rumination and eating, unless the label also mentions the jaw or feed.
_IDLE_ACTIVITY = re.compile(
    r"\b(idl(e|ing)|rest(s|ing)?|walk(s|ing)?|drink(s|ing)?|sleep(s|ing)?|inactive|other)\b"
)
_JAW_OR_FEED = re.compile(r"chew|mastic|bit(e|ing)|feed|ingest|\brum\b")
# A posture does not, so it is idle only if the label says nothing else.
_POSTURE = re.compile(r"((stand(s|ing)?|lying|lie|lies|laying|down|up|still|only|left|right) ?)+")


@dataclass
class LabelMapper:
    """Maps labels to states, and records the results for `format_notes`."""

    user_states: dict[str, str] = field(default_factory=dict)
    """The state for each label, in the form of `_normalise_label`."""
    _states: dict[str, str | None] = field(default_factory=dict)

    def map_label(self, label: str) -> str:
        """Return one of STATES, or IGNORED for a label that is unknown or ambiguous."""
        if label not in self._states:
            key = _normalise_label(label)
            self._states[label] = self.user_states.get(key) or infer_state(label)
        return self._states[label] or IGNORED

    def format_notes(self) -> list[str]:
        """Return messages that name every inferred mapping, and every label without one."""
        notes = []
        for state in (*STATES, None):
            labels = {
                label.lower() or "(blank)"
                for label, mapped in self._states.items()
                if mapped == state and _normalise_label(label) not in (state, *self.user_states)
            }
            names = format_name_list(sorted(labels), MAX_LISTED_LABELS)
            if labels and state:
                notes.append(f"Read as {state}: {names}.")
            elif labels:
                notes.append(
                    f"Omitted the time labelled: {names}. To score it, give --label LABEL=STATE, "
                    f"where STATE is {', '.join(STATES)} or {IGNORED}."
                )
        return notes


def parse_label_options(options: Iterable[str]) -> LabelMapper:
    """Parse `--label` values of the form LABEL=STATE. Raises ConfigError."""
    user_states: dict[str, str] = {}
    for option in options:
        label, separator, state = option.rpartition("=")
        state = infer_state(state) or state.strip().lower()
        if not separator or state not in (*STATES, IGNORED):
            raise ConfigError(
                f"--label {option!r} is invalid. Write LABEL=STATE, where STATE is "
                f"{', '.join(STATES)} or {IGNORED}."
            )
        if user_states.setdefault(_normalise_label(label), state) != state:
            raise ConfigError(f"--label maps {label!r} to two states. Give one.")
    return LabelMapper(user_states)


def infer_state(label: str) -> str | None:
    """Return the state that an English label names, or None if it is unknown or ambiguous."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)  # StandingEating
    words = normalise_column_name(words).replace("_", " ")
    if "?" in label or _NEGATION.search(words):
        return None
    is_eating = _EATING.search(words) or (_FEEDING.search(words) and not _LOCATION.search(words))
    if _RUMINATION.search(words):
        return None if is_eating else RUMINATION
    if is_eating:
        return EATING
    is_idle = _IDLE_ACTIVITY.search(words) and not _JAW_OR_FEED.search(words)
    return IDLE if is_idle or _POSTURE.fullmatch(words) else None


def _normalise_label(label: str) -> str:
    return " ".join(label.casefold().split())
