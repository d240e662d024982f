"""The command group of `train` and `evaluate`: a model by default, or the `bouts` subcommand."""

import click
from click_default_group import DefaultGroup


class _UnnamedCommandContext(click.Context):
    @property
    def command_path(self) -> str:
        return super().command_path.rstrip()  # the empty name leaves a trailing space


def create_command_group(name: str, model: click.Command, bouts: click.Command) -> click.Group:
    """Return a group that passes all arguments to `model`, unless the first is "bouts".

    `model` is registered under the empty name, so that a data set may have any other name. The
    group has no --help option, so `model` handles that too.
    """
    model.name, model.context_class = "", _UnnamedCommandContext
    model.epilog = f"For rumination and eating bouts, see: cudlog {name} bouts --help"
    group: click.Group = DefaultGroup(
        name,
        {"": model, "bouts": bouts},
        default="",
        default_if_no_args=True,
        add_help_option=False,
    )
    return group
