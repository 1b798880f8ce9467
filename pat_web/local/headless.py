"""A command starts this process when no host is running, as `python -m … SERVICE`."""

import os
import sys

from pat_web import config
from pat_web.local import folder, host
from pat_web.terminal import say
from sandbox.protocol import SandboxError

if __name__ == "__main__":
    try:
        host.serve_guests(config.load(), folder.Service(sys.argv[1]))
    except (config.SetupError, SandboxError) as error:
        say(str(error))
        sys.exit(os.EX_TEMPFAIL if isinstance(error, folder.FolderInUse) else 1)
