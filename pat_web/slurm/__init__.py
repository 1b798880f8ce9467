"""This package runs workers as the jobs of a Slurm cluster.

`pat slurm start` stores a *request* in the data folder. The *keeper*, a thread of the reconciler of
`pat up`, then submits jobs by the rules of the *pool*. Each job runs one worker, and says in a
*note* how it is getting on.
"""
