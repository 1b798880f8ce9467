"""The ASGI application serves pages and the API over HTTP, and live updates over WebSockets."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "pat_web.settings"
http_application = get_asgi_application()

from teams.web.routing import websocket_application  # noqa: E402  (models need Django set up)

application = ProtocolTypeRouter({"http": http_application, "websocket": websocket_application})
