from decimal import Decimal

from django.db import migrations, models

# A run may have been left with calls pending, which are settled once its agents are taken back.
ADD_UP_RESERVATIONS = """
    UPDATE teams_call SET funded = false WHERE state = 'waiting';
    UPDATE teams_experiment run SET promised = pending.total FROM (
        SELECT experiment_id, sum(reserved) AS total FROM (
            SELECT experiment_id, reserved FROM teams_call WHERE state = 'open'
            UNION ALL SELECT experiment_id, reserved FROM teams_judgecall WHERE in_flight
        ) calls GROUP BY experiment_id
    ) pending WHERE run.id = pending.experiment_id"""


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0032_receipt_holders"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="funded",
            field=models.BooleanField(
                db_default=True, default=True, help_text="It does not wait for money."
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="allowance",
            field=models.DecimalField(
                db_default=0, decimal_places=12, default=Decimal("0"), max_digits=24
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="allowance_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="experiment",
            name="calls_await_money",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="experiment",
            name="promised",
            field=models.DecimalField(
                db_default=0, decimal_places=12, default=Decimal("0"), max_digits=24
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("funded", False), ("state", "waiting")),
                fields=["experiment", "id"],
                name="call_unfunded",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("funded", True), ("state", "waiting")),
                fields=["gate", "id"],
                name="call_at_gate",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("funded", True), ("state", "waiting")),
                fields=["gate", "gate_width"],
                name="call_width",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("state", "open")), fields=["gate"], name="call_in_flight"
            ),
        ),
        migrations.RunSQL(ADD_UP_RESERVATIONS, migrations.RunSQL.noop),
    ]
