"""pat's web server alone, on a thread of the test's process. It starts at once and runs nothing."""

import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import uvicorn

from tests.support.waiting import wait_for


@contextmanager
def web_server():
    """Serve pages and live updates from the tests' database, and give its `url`.

    `finish_requests()` waits for those that a closed tab has left behind.
    """
    from pat_web.asgi import application

    options = uvicorn.Config(
        application, lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(options)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield SimpleNamespace(
                url=f"http://127.0.0.1:{listener.getsockname()[1]}",
                finish_requests=lambda: wait_for(lambda: not server.server_state.tasks),
            )
        finally:
            server.should_exit = True
            thread.join()
