"""What a turn of conversation does, and which earlier turn it concerns. `training/fit_talk.py` makes the weights."""
