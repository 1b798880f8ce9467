from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("teams", "0003_packages")]

    operations = [
        migrations.RenameField("call", "fault", "error_kind"),
        migrations.RenameField("experiment", "round", "rescorings"),
        migrations.RenameField("logentry", "turn", "kind"),
    ]
