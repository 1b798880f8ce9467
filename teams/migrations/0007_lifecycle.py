from django.db import migrations, models

# Stored rows are first brought into the states that the constraints allow.
REPAIRS = """
SET CONSTRAINTS ALL IMMEDIATE;

-- A pause during the first admission left a run whose teams had started, and which had not.
UPDATE teams_experiment run SET started_at = created_at WHERE started_at IS NULL AND EXISTS (
    SELECT FROM teams_team WHERE experiment_id = run.id AND status IN ('starting', 'running')
);
UPDATE teams_experiment SET status = 'running'
WHERE status = 'queued' AND started_at IS NOT NULL
    OR status IN ('queued', 'paused') AND stop_reason <> '';
UPDATE teams_experiment SET pause_reason = '', retry_at = NULL, awaited_model_id = NULL
WHERE status <> 'paused';
UPDATE teams_experiment SET stop_requested = true WHERE stop_reason = 'stopped';

-- The submission that had reached the target was disqualified, or rescored below it.
UPDATE teams_experiment run SET stop_reason = 'target_withdrawn'
FROM teams_problemversion problem
WHERE problem.id = run.problem_id AND stop_reason = 'target_score' AND NOT coalesce(
    CASE problem.direction
        WHEN 'maximize' THEN best_score >= target_score ELSE best_score <= target_score
    END,
    false
);

-- A team that was being rescored kept the time of its earlier end.
UPDATE teams_team SET ended_at = NULL
WHERE status IN ('queued', 'starting', 'running') AND ended_at IS NOT NULL;
UPDATE teams_team SET ticked_at = NULL WHERE status <> 'running' AND ticked_at IS NOT NULL;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("forum", "0001_initial"),
        ("teams", "0006_held_back_steps"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="drops",
            field=models.PositiveIntegerField(default=0, help_text="Unplanned restarts in a row."),
        ),
        migrations.AddField(
            model_name="evaluation",
            name="drops",
            field=models.PositiveIntegerField(
                default=0, help_text="Times that its worker was lost."
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="stop_requested",
            field=models.BooleanField(
                default=False, help_text="A person pressed Stop, perhaps after its end was decided."
            ),
        ),
        migrations.AddField(
            model_name="team",
            name="stalled_at",
            field=models.DateTimeField(help_text="Set while its model seems to hang.", null=True),
        ),
        migrations.AlterField(
            model_name="assignment",
            name="stamp",
            field=models.FloatField(
                help_text="The member's best score when it reported.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="experiment",
            name="stop_reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("completed", "Ran to its end"),
                    ("target_score", "The target score was reached"),
                    ("target_withdrawn", "Ended for a score that was later withdrawn"),
                    ("max_cost", "The spending cap was reached"),
                    ("stopped", "Stopped by a person"),
                    ("error", "Failed"),
                ],
                max_length=16,
            ),
        ),
        migrations.RunSQL(REPAIRS, migrations.RunSQL.noop),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["queued", "dispatched", "running", "finished"])),
                name="agent_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", "finished"), models.Q(("stop_reason", ""), _negated=True)),
                    models.Q(models.Q(("status", "finished"), _negated=True), ("stop_reason", "")),
                    _connector="OR",
                ),
                name="agent_end_has_a_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", "finished"), models.Q(("ended_at", None), _negated=True)),
                    models.Q(models.Q(("status", "finished"), _negated=True), ("ended_at", None)),
                    _connector="OR",
                ),
                name="agent_end_has_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", "running"), models.Q(("worker_id", None), _negated=True)),
                    models.Q(models.Q(("status", "running"), _negated=True), ("worker_id", None)),
                    _connector="OR",
                ),
                name="agent_runs_on_a_worker",
            ),
        ),
        migrations.AddConstraint(
            model_name="experiment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["queued", "running", "paused", "finished", "stopped", "failed"])
                ),
                name="experiment_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="experiment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status__in", ("queued", "running", "paused")), ("ended_at", None)),
                    models.Q(
                        models.Q(("status__in", ("queued", "running", "paused")), _negated=True),
                        models.Q(("ended_at", None), _negated=True),
                    ),
                    _connector="OR",
                ),
                name="experiment_end_has_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="experiment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", "paused"), models.Q(("pause_reason", ""), _negated=True)),
                    models.Q(models.Q(("status", "paused"), _negated=True), ("pause_reason", "")),
                    _connector="OR",
                ),
                name="experiment_pause_has_a_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="experiment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ("queued", "running", "paused")),
                    models.Q(("stop_reason", ""), _negated=True),
                    _connector="OR",
                ),
                name="experiment_end_has_a_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="experiment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("stop_reason", ""),
                    models.Q(("status__in", ("queued", "paused")), _negated=True),
                    _connector="OR",
                ),
                name="experiment_ends_only_by_running",
            ),
        ),
        migrations.AddConstraint(
            model_name="experiment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("pause_reason", "model"), models.Q(("retry_at", None), _negated=True)
                    ),
                    models.Q(
                        models.Q(("pause_reason", "model"), _negated=True), ("retry_at", None)
                    ),
                    _connector="OR",
                ),
                name="experiment_awaiting_a_model_retries",
            ),
        ),
        migrations.AddConstraint(
            model_name="team",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        ["queued", "starting", "running", "finished", "lost", "unstarted"],
                    )
                ),
                name="team_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="team",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("status__in", ("finished", "lost", "unstarted")),
                        models.Q(("ended_at", None), _negated=True),
                    ),
                    models.Q(
                        models.Q(("status__in", ("finished", "lost", "unstarted")), _negated=True),
                        ("ended_at", None),
                    ),
                    _connector="OR",
                ),
                name="team_end_has_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="team",
            constraint=models.CheckConstraint(
                condition=models.Q(("ticked_at", None), ("status", "running"), _connector="OR"),
                name="team_ticks_only_when_running",
            ),
        ),
    ]
