"""Applying and undoing corrections. Each call is one transaction. Times are Unix seconds."""

from collections.abc import Iterator

from cudlog.errors import ConfigError, DataError
from cudlog.store.connection import begin_transaction
from cudlog_herd.alerts.closing import close_episodes, list_subjects
from cudlog_herd.corrections.edits import CloseAlert, ConflictError, Edit
from cudlog_herd.corrections.planning import EditPlan, clean_text, plan_edit
from cudlog_herd.farm import Farm
from cudlog_herd.store.allocations import format_device_label
from cudlog_herd.store.anchors import Anchor, find_anchors
from cudlog_herd.store.corrections import (
    Correction,
    Layer,
    SpanChange,
    insert_correction,
    read_correction,
    set_undone,
)
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.episode_closures import (
    Closure,
    ClosureReason,
    delete_closure,
    list_closures,
)
from cudlog_herd.store.inventory import has_animal_data
from cudlog_herd.timeline.overlay import select_device_time


def apply_correction(
    herd: HerdConnection, farm: Farm, animal: str | None, edit: Edit, author: str, now_s: float
) -> Correction:
    """Store `edit`. `animal` is None only to close the episode of a group.

    Raises ConflictError if its target has changed, and ConfigError or DataError if it is invalid.
    """
    author = clean_text("author", author)
    # The write lock is held from the check of the target, so no other writer can change it.
    with begin_transaction(herd):
        if isinstance(edit, CloseAlert):
            return read_correction(herd, _close_alert(herd, farm, animal, edit, author, now_s))
        if animal is None or not has_animal_data(herd, animal):
            raise DataError(f"There is no data for animal {animal!r}. Check the ID.")
        plan = plan_edit(herd, farm, animal, edit)
        start_s = min(change.start_s for change in plan.changes)
        end_s = max(change.end_s for change in plan.changes)
        if not (spans := list(_anchor_changes(herd, plan))):
            raise DataError(f"Animal {animal} has no data in that time. Select time with data.")
        values = edit.action, plan.description, animal, (start_s, end_s), author, now_s
        return read_correction(herd, insert_correction(herd, *values, spans))


def undo_correction(
    herd: HerdConnection, correction_id: int, author: str, now_s: float
) -> Correction:
    """Undo one correction, and keep all others. Raises ConflictError if it is already undone."""
    author = clean_text("author", author)
    with begin_transaction(herd):
        correction = read_correction(herd, correction_id)
        if correction.undone_s is not None:
            raise ConflictError(
                f"{correction.undone_by} has already undone correction {correction_id}. Reload."
            )
        for closure in list_closures(herd, correction.end_s):
            if closure.row_id == correction.closure_id:
                delete_closure(herd, closure)
        set_undone(herd, correction_id, author, now_s)
        return read_correction(herd, correction_id)


def redo_correction(herd: HerdConnection, correction_id: int) -> Correction:
    """Apply an undone correction again, in its original order among the others."""
    with begin_transaction(herd):
        correction = read_correction(herd, correction_id)
        if correction.undone_s is None:
            raise ConflictError(f"Correction {correction_id} is not undone. Reload.")
        if correction.closure_id is not None:
            raise ConfigError(f"Correction {correction_id} closed an alert. Close the alert again.")
        set_undone(herd, correction_id, None, None)
        return read_correction(herd, correction_id)


def _anchor_changes(herd: HerdConnection, plan: EditPlan) -> Iterator[tuple[Anchor, SpanChange]]:
    """Anchor each change to the device that the timeline uses, and an exclusion to every device."""
    for change in plan.changes:
        sources = () if change.layer == Layer.EXCLUDED else plan.timeline.sources
        is_movement = change.layer == Layer.MOVEMENT
        end_s = change.start_s + 0.001 if is_movement else change.end_s
        for part in find_anchors(herd, plan.timeline.animal, change.start_s, end_s):
            device_label = format_device_label(part.device, part.anchor.channel)
            for first_s, last_s in select_device_time(*part[:2], device_label, sources).tolist():
                yield part.create_anchor(first_s, change.end_s if is_movement else last_s), change


def _close_alert(
    herd: HerdConnection,
    farm: Farm,
    animal: str | None,
    edit: CloseAlert,
    author: str,
    now_s: float,
) -> int:
    if (animal is None) == (edit.group is None):
        raise ConfigError(f"animal is {animal!r} and group is {edit.group!r}. Give one of them.")
    if edit.reason == ClosureReason.LEFT:
        raise ConfigError("The reason 'left' comes from the roster. Use `cudlog roster`.")
    animals, groups = ([] if name is None else [name] for name in (animal, edit.group))
    subjects = list_subjects(herd, farm, animals, groups)
    note = clean_text("note", edit.note) if edit.note and edit.note.strip() else None
    close_episodes(herd, farm, subjects, Closure(now_s, edit.reason, note=note), now_s)
    closure = list_closures(herd, now_s)[-1]
    subject = "an alert" if animal else f"the alert of group {edit.group}"
    description = f"Closed {subject}: {edit.reason.value}" + (f" ({note})" if note else "")
    values = edit.action, description, closure.animal, (now_s, now_s), author, now_s
    return insert_correction(herd, *values, closure_id=closure.row_id)
