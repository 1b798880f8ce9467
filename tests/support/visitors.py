"""These functions make a client for each kind of visitor to a run."""

from django.test import Client

from teams.actions import accounts, annotations
from teams.models import Experiment

# Each may do all that those before it may.
WHO = ["nobody", "guest", "viewer", "member", "its owner", "administrator"]


def person(name, role="member"):
    return accounts.save_person(accounts.Person(name=name, role=role))


def visitor(who, run):
    client = Client()
    if who == "guest":
        annotations.share(run, shared=True)
        client.get(f"/shared/{Experiment.objects.get(pk=run.pk).share_key}")
    elif who != "nobody":
        user = person("it", "member" if who == "its owner" else who)
        client = Client(headers={"Authorization": f"Bearer {accounts.issue_token(user)}"})
        client.force_login(user)
        if who == "its owner":
            Experiment.objects.filter(pk=run.pk).update(owner=user)
    return client
