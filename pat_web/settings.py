"""These are Django's settings. What users may change is in `config`."""

import hashlib
from importlib.metadata import distribution
from pathlib import Path

from pat_web import config, env_file, postgres, shared_servers

_config = config.load()
_config.make_folders()
_package = Path(__file__).resolve().parent
# A wheel has templates/ and static/ inside the package; a checkout has them beside it.
_assets = _package if (_package / "templates").is_dir() else _package.parent

PAT_DATA_DIR = _config.data_dir
PAT_CACHE_DIR = _config.cache_dir
PAT_SANDBOX = _config.sandbox
PAT_AGENT_SLOTS = _config.agent_slots
PAT_PROGRAM_MEMORY = _config.program_memory
PAT_MIN_FREE_DISK = _config.min_free_disk
PAT_RESOURCES = _config.resources
PAT_TOOLCHAIN = _config.toolchain
PAT_WAIT_FOR_WORKERS = _config.wait_for_workers
PAT_SLURM_REQUEST = _config.data_dir / config.SLURM_REQUEST
PAT_ADDED_PROBLEMS = _config.added_problems
PAT_PUBLIC_URL = _config.public_url
PAT_REDIS_URL = _config.redis_url
PAT_SHARED_SERVERS = shared_servers.read(_config.data_dir)
PAT_ENV_FILE_PREFIX = env_file.SET_ASIDE

SECRET_KEY = _config.secret_key
DEBUG = False
ALLOWED_HOSTS = list(_config.allowed_hosts)
ROOT_URLCONF = "pat_web.urls"
ASGI_APPLICATION = "pat_web.asgi.application"
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # the launch form, with as many arms and members as it takes

USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "pat_web",
    "forum",
    "teams",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "teams.web.access.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "teams.web.access.ClosedByDefault",
    "teams.web.once.Once",  # last, as it calls the view
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "teams.web.filters",
                "teams.web.report_filters",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "teams.web.replay.context",
            ],
        },
    },
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [
    _assets / "static",
    ("plotly", Path(str(distribution("plotly").locate_file("plotly/package_data")))),
]
WHITENOISE_USE_FINDERS = True

DATABASES = {"default": postgres.database_settings(_config.database_url)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CHANNEL_LAYERS = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        # The client's default timeout of 5 seconds would drop a quiet subscription.
        "CONFIG": {"hosts": [{"address": PAT_REDIS_URL, "socket_timeout": None}]},
    },
}

# Browsers share cookies between the ports of a host, so each installation names its own.
_installation = hashlib.sha256(f"cookie names {SECRET_KEY}".encode()).hexdigest()[:8]
SESSION_COOKIE_NAME = f"pat_session_{_installation}"
CSRF_COOKIE_NAME = f"pat_csrf_{_installation}"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
AUTHENTICATION_BACKENDS = [
    "teams.web.permissions.RoleBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator", "OPTIONS": options}
    for name, options in {"MinimumLength": {"min_length": 10}, "CommonPassword": {}}.items()
]

if PAT_PUBLIC_URL:  # behind a proxy that ends TLS
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = PAT_PUBLIC_URL.removeprefix("https://")
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    CSRF_TRUSTED_ORIGINS = [PAT_PUBLIC_URL]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "line": {"format": "%(asctime)s %(levelname)s %(name)s: %(subject)s%(message)s"}
    },
    "filters": {"subject": {"()": "teams.runtime.worker.logs.Subject"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "line", "filters": ["subject"]}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},  # a 404 is not the operator's concern
    },
}
