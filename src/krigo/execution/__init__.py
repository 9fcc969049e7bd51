"""Running trials: the loop, and its pools of workers."""
