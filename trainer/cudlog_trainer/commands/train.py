"""cudlog train [bouts]"""

from cudlog_trainer.commands import train_bouts, train_model
from cudlog_trainer.commands.model_or_bouts import create_command_group

command = create_command_group("train", train_model.command, train_bouts.command)
