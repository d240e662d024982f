"""The effect of forage on the audio of each kind of jaw movement: Table 2 of Li et al. 2021."""
