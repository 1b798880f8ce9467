"""The form, the experiment file and the API all share this schema of an experiment."""
