"""The edits that a user can make. They decode from JSON, and times are Unix seconds."""

from typing import Literal

import msgspec

from cudlog.errors import DataError
from cudlog_herd.store.episode_closures import ClosureReason

DEFAULT_MOVEMENT_S = 0.4  # the audible part of a typical jaw cycle


class ConflictError(DataError):
    """The target of an edit has changed since it was read."""


class BoutSpan(msgspec.Struct, frozen=True):
    """A row of a timeline's bouts, or a new bout."""

    start_s: float
    end_s: float
    activity: Literal["eating", "rumination"]


class _TaggedEdit(msgspec.Struct, frozen=True, tag_field="action", forbid_unknown_fields=True):
    @property
    def action(self) -> str:
        """The tag, which is stored."""
        return str(self.__struct_config__.tag)


class AddBout(_TaggedEdit, frozen=True, tag="add_bout"):
    bout: BoutSpan


class ChangeBout(_TaggedEdit, frozen=True, tag="change_bout"):
    bout: BoutSpan
    replacement: BoutSpan


class DeleteBout(_TaggedEdit, frozen=True, tag="delete_bout"):
    bout: BoutSpan


class SplitBout(_TaggedEdit, frozen=True, tag="split_bout"):
    bout: BoutSpan
    time_s: float


class JoinBouts(_TaggedEdit, frozen=True, tag="join_bouts"):
    """Both bouts, and the time between them, get the activity of `bout`."""

    bout: BoutSpan
    other: BoutSpan


class ExcludeSpan(_TaggedEdit, frozen=True, tag="exclude_span"):
    start_s: float
    end_s: float
    reason: str


class MarkWorn(_TaggedEdit, frozen=True, tag="mark_worn"):
    start_s: float
    end_s: float


class AddMovement(_TaggedEdit, frozen=True, tag="add_movement"):
    start_s: float
    kind: str
    duration_s: float = DEFAULT_MOVEMENT_S
    """It is shortened if it would reach the midpoint of the next movement."""


class ChangeMovement(_TaggedEdit, frozen=True, tag="change_movement"):
    start_s: float
    kind: str


class DeleteMovement(_TaggedEdit, frozen=True, tag="delete_movement"):
    start_s: float


class CloseAlert(_TaggedEdit, frozen=True, tag="close_alert"):
    """Closes the open episode of the animal or, if there is no animal, of `group`."""

    reason: ClosureReason
    note: str | None = None
    group: str | None = None


type BoutEdit = AddBout | ChangeBout | DeleteBout | SplitBout | JoinBouts
type MovementEdit = AddMovement | ChangeMovement | DeleteMovement
type DataEdit = BoutEdit | MovementEdit | ExcludeSpan | MarkWorn
type Edit = DataEdit | CloseAlert
