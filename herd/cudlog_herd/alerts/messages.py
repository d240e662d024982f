"""The English text of alerts. Titles and reasons are exported, so other programs may read them."""

import math
from dataclasses import replace
from datetime import date, datetime, tzinfo

from cudlog.movements import SATURATED, SILENT
from cudlog.units import DAY_H, DAY_MIN, HOUR_S
from cudlog_herd.alerts.alert import Alert, AlertKind
from cudlog_herd.alerts.batteries import BatteryForecast
from cudlog_herd.alerts.drops import MIN_BASELINE_DAYS
from cudlog_herd.alerts.equipment import FutureData, MicrophoneFault, MissingData, UndatedLog
from cudlog_herd.alerts.observation import ChewingAbsence
from cudlog_herd.alerts.rules import ActivityDrop, AnimalEvaluation, DataShortage
from cudlog_herd.bouts import EATING, RUMINATION

_VERBS = {RUMINATION: "ruminated", EATING: "ate"}
_MIN_TITLE_DROP = 0.05  # an open episode with a smaller drop is collecting evidence of recovery
_CAUSES = {SILENT: "the microphone gave only silence", SATURATED: "the audio was overloaded"}


def describe_animal_drop(drop: ActivityDrop, group: str | None, zone: tzinfo) -> Alert:
    reading, is_partial = drop.reading, drop.listened_h < DAY_H - 0.5
    reason = (
        f"The cow {_VERBS[drop.activity]} for {format_minutes(reading.observed_min)}, against its "
        f"usual {format_minutes(reading.expected_min)}, in the 24 hours to "
        f"{format_local_time(drop.measured_s, zone)}"
        f"{f', of which {drop.listened_h:.0f} were heard' if is_partial else ''}."
    )
    if not math.isnan(drop.group_change):
        reason += (
            f" {'Its group' if group else 'The herd'} was at {format_change(drop.group_change)}."
        )
    title = _format_drop(drop).capitalize()
    advice = "Examine the cow: it may be ill, in heat or close to calving."
    times_s = drop.start_s, drop.end_s
    kind = AlertKind(drop.activity)
    return Alert(kind, title, reason, advice, *times_s, reading.change, measured_s=drop.measured_s)


def describe_group_drop(drop: ActivityDrop, group: str | None, zone: tzinfo) -> Alert:
    """`group` is None for the animals without a group, which are normally the whole herd."""
    change = drop.reading.change
    title = f"{'Group' if group else 'Herd'} {_format_drop(drop)}"
    reason = (
        f"In the 24 hours to {format_local_time(drop.measured_s, zone)}, "
        f"{drop.below_baseline_count} of {drop.animal_count} cows {_VERBS[drop.activity]} less "
        f"than their usual{f', and half of them by {-change:.0%} or more' if change < 0 else ''}."
    )
    advice = "Check feed, water and heat stress, and what changed in the cows' routine."
    kind, times_s = AlertKind(f"group {drop.activity}"), (drop.start_s, drop.end_s)
    return Alert(
        kind, title, reason, advice, *times_s, change, group=group, measured_s=drop.measured_s
    )


def mark_last_known(alert: Alert) -> Alert:
    reason = f"{alert.reason} This is the last known state."
    return replace(alert, reason=reason, is_last_known=True)


def _format_drop(drop: ActivityDrop) -> str:
    change = drop.reading.change
    state = f"down {-change:.0%}" if change <= -_MIN_TITLE_DROP else "recovering"
    return f"{drop.activity} {state}"


def describe_chewing_absence(loss: ChewingAbsence, zone: tzinfo) -> Alert:
    start, end = format_local_time(loss.start_s, zone), format_local_time(loss.end_s, zone)
    chewing = "Only faint chewing, as from a neighbour," if loss.has_faint_chewing else "No chewing"
    interval = f"since {start}" if loss.is_ongoing else f"from {start} to {end}"
    reason = f"{chewing} for {format_age(loss.end_s - loss.start_s)}, {interval}."
    if loss.level_drop_db >= 1:
        reason += f" The audio was {loss.level_drop_db:.0f} dB below the cow's resting level."
    advice = "The halter may be off or loose, or the cow may have stopped chewing."
    end_s = None if loss.is_ongoing else loss.end_s
    return Alert(AlertKind.HALTER, "Check halter and cow", reason, advice, loss.start_s, end_s)


def describe_microphone_fault(fault: MicrophoneFault, zone: tzinfo) -> Alert:
    title = "Microphone not hearing" if fault.is_ongoing else "Microphone cutting out"
    reason = (
        f"It could not listen for {format_minutes(fault.lost_s / 60)} of its last 24 hours: "
        f"{_CAUSES.get(fault.state, f'its state was {fault.state!r}')}."
    )
    if fault.is_ongoing:
        reason += f" It has heard nothing since {format_local_time(fault.start_s, zone)}."
    advice = "Check the microphone and its cable, then run cudlog check on the device."
    return Alert(AlertKind.DEAF, title, reason, advice, fault.start_s)


def describe_device_fault(fault: UndatedLog | FutureData | MissingData, zone: tzinfo) -> Alert:
    if isinstance(fault, FutureData):
        reason = f"It sent data dated {format_age(fault.lead_s)} into the future."
        advice = "Check its clock, and this computer's."
        return Alert(AlertKind.CLOCK, "Clock not trusted", reason, advice)
    last_data = "It has sent no dated data."
    if fault.last_data_s:
        last_data = f"Its last dated data is from {format_local_time(fault.last_data_s, zone)}."
    if isinstance(fault, UndatedLog):
        duration = format_minutes(fault.duration_s / 60)
        reason = f"{duration} of its log has no confirmed time, and is left out. {last_data}"
        advice = "Connect it to the network, or date its log with cudlog clock."
        return Alert(AlertKind.CLOCK, "Clock not trusted", reason, advice)
    reason = "It has never sent any data."
    if fault.last_data_s:
        reason = f"Nothing has come from it for {format_age(fault.duration_s)}. {last_data}"
    advice = "Check its battery, and that it can reach the network."
    return Alert(AlertKind.SILENT, "Device silent", reason, advice, fault.last_data_s)


def describe_battery(forecast: BatteryForecast, at_s: float, zone: tzinfo) -> Alert:
    sentences = []
    if forecast.gauge:
        time = format_local_time(forecast.gauge_s, zone)
        sentences.append(f"On {time}, its gauge read {forecast.gauge}.")
    elif forecast.start_s and forecast.run_time_s:
        run_time = f"{forecast.run_time_s / HOUR_S:.0f} h"
        history = (
            "No earlier one was used for over"
            if forecast.is_lower_limit
            else "Earlier ones ran out after"
        )
        start = format_local_time(forecast.start_s, zone)
        sentences.append(f"Its battery was connected on {start}. {history} {run_time}.")
    if forecast.empty_s and not forecast.is_lower_limit:
        verb = "It will be empty" if forecast.empty_s > at_s else "It was due to be empty"
        sentences.append(f"{verb} at about {format_local_time(forecast.empty_s, zone)}.")
    advice = "Fit a charged battery today."
    alert = Alert(AlertKind.BATTERY, "Change battery", " ".join(sentences), advice)
    return replace(alert, start_s=forecast.start_s, due_s=forecast.empty_s)


def describe_shortage(evaluation: AnimalEvaluation, data_age_s: float | None) -> str | None:
    """Return why the animal is not assessed, or None if it is assessed."""
    match evaluation.shortage:
        case DataShortage.NO_RECENT_DATA:
            return f"no data for {format_age(data_age_s)}" if data_age_s else "no data"
        case DataShortage.LOW_COVERAGE:
            return f"observed for {int(evaluation.listened_h)} of 24 hours"
        case DataShortage.SHORT_BASELINE:
            return f"baseline has {evaluation.baseline_days} of {MIN_BASELINE_DAYS} days"
        case DataShortage.LOW_BASELINE:
            readings = evaluation.readings
            activity = next(name for name in readings if math.isnan(readings[name].baseline_min))
            return f"under an hour of {activity} a day in the baseline"
    return None


def format_minutes(minutes: float) -> str:
    """Format a duration as "4 h 06 min"."""
    hours, remainder = divmod(round(minutes), 60)
    return f"{hours} h {remainder:02} min" if hours else f"{remainder} min"


def format_age(seconds: float) -> str:
    """Format a duration in one unit, rounded down. report.js has the same rule."""
    minutes = max(int(seconds // 60), 0)
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes // 60} h" if minutes < 2 * DAY_MIN else f"{minutes // DAY_MIN} days"


def format_change(change: float) -> str:
    """Format a relative change as a signed percentage."""
    percent = round(100 * change)
    return f"{percent:+}%".replace("-", "\N{MINUS SIGN}") if percent else "0%"


def format_day(day: date) -> str:
    """Format a date as "Sat 2 Jan"."""
    return f"{day:%a} {day.day} {day:%b}"


def format_local_time(time_s: float, zone: tzinfo) -> str:
    """Format Unix seconds as "Sat 2 Jan, 05:00"."""
    timestamp = datetime.fromtimestamp(round(time_s), zone)
    return f"{format_day(timestamp)}, {timestamp:%H:%M}"
