"""cudlog evaluate [bouts]"""

from cudlog_trainer.commands import evaluate_bouts, evaluate_model
from cudlog_trainer.commands.model_or_bouts import create_command_group

command = create_command_group("evaluate", evaluate_model.command, evaluate_bouts.command)
