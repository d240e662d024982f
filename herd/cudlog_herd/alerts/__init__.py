"""Alerts about animals, groups, halters and devices.

`observation` reduces a timeline to hours, and `drops` compares those with baselines. `tracking`
advances the baselines and the `episodes` day by day, from one of the `checkpoints`. `rules` and
`equipment` return the conditions that raise an alert, and `messages` formats them. `assessment`
runs these stages on a herd database, and `closing` lets a user end an episode.
"""
