"""What a client takes of a server unless told otherwise. Apart, so that help texts need not import psycopg."""

DEFAULT_CATALOGUE = "xdm"
MAX_CONNECTIONS = 64
DEFAULT_MEMORY = 128  # megabytes
DEFAULT_KEEP = 1024  # megabytes
