"""These functions report on stored runs. Keywords are options, as in a report's address."""

from teams.reporting import gather, stored
from teams.reporting import methods as methods_md
from teams.reporting import scores_csv as table
from teams.reporting.options import Options


def _of_runs(make):
    def made(*runs, **query):
        options = Options.from_query(query)
        return make(stored.records(runs, options, every_step=True), options)

    return made


report, methods, scores_csv = map(_of_runs, (gather.report, methods_md.methods, table.scores_csv))


def arms(*runs, **query):
    return report(*runs, **query).problems[0].arms


def warnings(*runs, **query):
    return " ".join(w.text for each in report(*runs, **query).problems for w in each.warnings)
