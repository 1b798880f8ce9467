"""The backtest replays fixed splits and halving plans on a pilot's curves, and advises one."""
