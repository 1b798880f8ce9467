"""This process applies the migrations that the database lacks. See `servers.migrate`."""

import sys

from django.core.management import call_command
from django.db import DatabaseError

from pat_web.local import servers

if __name__ == "__main__":
    servers.set_up_django()
    try:
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    except DatabaseError as error:
        sys.exit(str(error))
    finally:
        servers.disconnect()
