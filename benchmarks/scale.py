"""Rules from 5 and 50 million basket rows, by the command with its default settings."""

import generated
from harness import arguments, heading, peer_connection, row, scratch_database, watched_command
from survey_jobs import CONFIDENCE, SUPPORT

import xdmsql


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--baskets", type=int, nargs="+", default=[625_000, 6_250_000])
    options = parser.parse_args()
    runs = []
    for baskets in options.baskets:
        with scratch_database(options.dsn) as dsn, peer_connection(dsn) as connection, xdmsql.connect(dsn) as db:
            generated.create_lines(connection, baskets)
            connection.execute("CHECKPOINT")
            rows = db.attach("lines").count()
            thresholds = "--support", SUPPORT, "--confidence", CONFIDENCE
            figures = watched_command(dsn, "mine", "rules", "lines", *thresholds, "--name", "rules")
            runs.append((rows, len(db["rules"]), *figures))
    heading("rows", "rules", "command s", "client MB", "server MB")
    for run in runs:
        row(*run)
