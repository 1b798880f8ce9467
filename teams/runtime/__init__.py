"""Workers run this package: agents, evaluations, the heartbeat and the reconciler."""
